package refs_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/refs"
)

const feedbackRef = "refs/neutron/feedback"

func (f *fixture) reply(a *refs.Artifact, text string) refs.Note {
	return f.sign(a, refs.Note{Kind: refs.Reply, ReplyTo: someDigest, Message: text})
}

func (f *fixture) notesBlob(records ...[]byte) git.Entry {
	header := fmt.Appendf(nil, "neutron notes 1\nrecords %d\n", len(records))
	return f.blob(string(bytes.Join(append([][]byte{header}, records...), []byte("\n"))))
}

func TestEachKindCountsInItsOwnRefOnly(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a, _ := f.claimed("a")
	f.Check(f.keeper.AddNote(a, f.reply(a, "So")))
	if notes, err := f.snapshot().Notes(a); err != nil || len(notes) != 1 {
		t.Errorf("the notes are %v, %v", notes, err)
	}
	for ref, misplaced := range map[string]refs.Note{feedbackRef: f.approve(a), notesRef: f.reply(a, "Elsewhere")} {
		old, other := f.tip(ref), f.propose(ref)
		f.forge(ref, map[string]git.Entry{notePath(other): f.notesBlob(misplaced.Bytes())})
		wantFault(t, f.keeper.CheckPush(git.RefUpdate{Name: git.RefName(ref), Old: old, New: f.tip(ref)}), fault.StoreCorrupt, "belongs in")
	}
}

func TestDamagedFeedbackKeepsWhatIsIntact(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a := f.propose("a")
	intact := f.reply(a, "Intact")
	f.Check(f.keeper.AddNote(a, intact))
	newer := fmt.Sprintf("neutron reply 2\nartifact %s\n", a.ID)
	newer += "sum " + record.Sum([]byte(newer)) + "\n"
	f.forge(feedbackRef, map[string]git.Entry{notePath(a): f.notesBlob([]byte(newer), intact.Bytes(), []byte("junk\n"))})
	notes, err := f.snapshot().Feedback(a.ID)
	if wantFault(t, err, fault.StoreCorrupt, "is damaged"); len(notes) != 2 {
		t.Errorf("beside the error: %v", notes)
	}
	f.Check(f.keeper.AddNote(a, f.sign(a, refs.Note{Kind: refs.ChangeRequest})))
	if notes, err := f.snapshot().Feedback(a.ID); err != nil || len(notes) != 3 || notes[0].Kind != refs.Unknown {
		t.Errorf("after a new record: %v, %v", notes, err)
	}
}

func TestRepliesLeaveRoomForAReviewer(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a := f.propose("a")
	long := strings.Repeat("x", 4<<20)
	f.Check(f.keeper.AddNote(a, f.sign(a, refs.Note{Kind: refs.RangeComment, Path: "a", Line: 1, EndLine: 2, Message: long})))
	wantFault(t, f.keeper.AddNote(a, f.reply(a, "So")), fault.LimitExceeded, "limit of 4 MiB")
	wantFault(t, f.keeper.AddNote(a, f.sign(a, refs.Note{Kind: refs.RangeComment, Path: "a", Line: 1, EndLine: 3, Message: long})), fault.LimitExceeded, "limit of 8 MiB")
	f.Check(f.keeper.AddNote(a, f.sign(a, refs.Note{Kind: refs.ChangeRequest, Message: long})))

	_, err := refs.Note{Kind: refs.Reply, Artifact: a.ID, Project: a.Project, Author: "Test", ReplyTo: someDigest, Message: long[:64<<10+1]}.Sign(t.Context(), nil)
	if err == nil || !strings.Contains(err.Error(), "over 64 KiB") {
		t.Errorf("a long reply: %v", err)
	}
}
