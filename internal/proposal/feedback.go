package proposal

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// FeedbackID names a comment, request, rejection or reply. It is the record's digest.
type FeedbackID artifact.Digest

// Short returns the prefix that is shown to people. It is shorter than a
// proposal's, so that the two are easy to tell apart.
func (id FeedbackID) Short() string { return string(id[:min(len(id), 8)]) }

// Feedback is what a reviewer has told the proposer. Agents act on it, so only
// notes that a maintainer signed become one.
type Feedback struct {
	Kind     refs.Kind        `json:"kind"`     // refs.Comment, also for a range; refs.ChangeRequest; or refs.Rejection
	Proposal artifact.ID      `json:"proposal"` // the version that it was said of
	By       verify.Principal `json:"by"`
	Time     time.Time        `json:"time"`
	Path     artifact.Path    `json:"path,omitempty"`
	Line     int              `json:"line,omitempty"`
	EndLine  int              `json:"end_line,omitempty"` // the last line of a range
	Message  string           `json:"message"`
	ID       FeedbackID       `json:"id"`

	// Earlier says that the change has been revised since. A refresh is no revision.
	Earlier bool `json:"revised_since,omitempty"`
	// Open is for a request that neither a revision nor its signer's approval has settled.
	Open bool `json:"open,omitempty"`
	// Answered is for an open request that the proposer has replied to. That is only a claim.
	Answered bool `json:"answered,omitempty"`

	Replies        []Reply `json:"unsigned_replies,omitempty"`
	RepliesLeftOut int     `json:"replies_left_out,omitempty"` // the oldest, beyond maxReplies
}

// Reply is an answer to feedback. Anyone can write one under any name, so its
// fields are named unlike those of Feedback.
type Reply struct {
	ID        FeedbackID `json:"id"`
	ClaimedBy string     `json:"claimed_by"`
	Time      time.Time  `json:"time"`
	Text      string     `json:"text"`
}

// maxReplies bounds the unsigned text that is shown below one comment.
const maxReplies = 20

// Place returns "FILE", "FILE:LINE" or "FILE:FIRST-LAST", or "" if it is about no file.
func (f Feedback) Place() string {
	if f.Path == "" {
		return ""
	}
	return safetext.AtLines(f.Path, f.Line, f.EndLine)
}

// Conversation is the feedback on a proposal and on its earlier versions, oldest first.
type Conversation []Feedback

// Feedback returns the conversation about p, whose manifest must be in this clone.
// Beside an error it returns what could be read.
func (s Set) Feedback(ctx context.Context, p Proposal) (all Conversation, problem error) {
	versions := s.versionsOf(p)
	var replies []refs.Note
	for _, version := range slices.Backward(versions) {
		notes, err := s.Snapshot.Feedback(version.ID)
		problem = cmp.Or(problem, err)
		all = append(all, s.reviewersWords(version.ID, slices.Concat(version.Notes, notes))...)
		for _, note := range notes {
			if note.Kind == refs.Reply && note.Artifact == version.ID && note.Project == s.Policy.Project {
				replies = append(replies, note)
			}
		}
	}
	if len(all) == 0 {
		return nil, problem
	}
	current := s.sinceLastRevision(ctx, versions)
	for i := range all {
		f := &all[i]
		at := slices.IndexFunc(current, func(version Proposal) bool { return version.ID == f.Proposal })
		f.Earlier = at < 0
		if f.Kind == refs.ChangeRequest && p.Open() && !f.Earlier {
			f.Open = !slices.ContainsFunc(current[:at+1], func(version Proposal) bool { return s.HasApproval(version, f.By, f.Time) })
		}
		f.attach(replies)
	}
	return all, problem
}

// FindLatest returns the newest version that this clone has of the proposal
// whose id starts with prefix, even if it no longer has that one.
func (s Set) FindLatest(prefix string) (Proposal, error) {
	p, err := s.Find(prefix)
	if fault.Is(err, fault.NotFound) {
		p, err = s.Find(cmp.Or(string(s.LatestSuccessor(prefix)), prefix))
	}
	if err != nil {
		return p, err
	}
	if latest := s.Latest(p.ID); latest.Artifact != nil {
		return latest, nil
	}
	return p, nil
}

// versionsOf returns p and the versions before it, newest first.
func (s Set) versionsOf(p Proposal) []Proposal {
	versions := []Proposal{p}
	for _, id := range s.EarlierVersions(p.Artifact) {
		versions = append(versions, s.Get(id))
	}
	return versions
}

// reviewersWords returns the feedback among one version's notes. Within a second,
// comments come before the request or rejection that sends them back.
func (s Set) reviewersWords(id artifact.ID, notes []refs.Note) (said Conversation) {
	rank := map[refs.Kind]int{refs.Comment: 1, refs.ChangeRequest: 2, refs.Rejection: 3}
	for _, note := range notes {
		kind := note.Kind
		if kind == refs.RangeComment {
			kind = refs.Comment
		}
		if rank[kind] == 0 || !s.Policy.ByReviewer(id, note) {
			continue
		}
		by, _ := s.Policy.Owner(note.Key())
		said = append(said, Feedback{
			ID: FeedbackID(note.Digest()), Kind: kind, Proposal: id, By: by, Time: note.Time,
			Path: note.Path, Line: note.Line, EndLine: note.EndLine, Message: note.Message,
		})
	}
	slices.SortStableFunc(said, func(a, b Feedback) int {
		return cmp.Or(a.Time.Compare(b.Time), rank[a.Kind]-rank[b.Kind], cmp.Compare(a.Path, b.Path), a.Line-b.Line)
	})
	return said
}

// attach gives f those of the replies that are about it.
func (f *Feedback) attach(replies []refs.Note) {
	for _, note := range replies {
		f.Answered = f.Answered || f.Open && slices.Contains(note.Answers, artifact.Digest(f.ID))
		if FeedbackID(note.ReplyTo) == f.ID {
			f.Replies = append(f.Replies, Reply{FeedbackID(note.Digest()), note.Author, note.Time, note.Message})
		}
	}
	f.RepliesLeftOut = max(len(f.Replies)-maxReplies, 0)
	f.Replies = f.Replies[f.RepliesLeftOut:]
}

// sinceLastRevision returns the leading versions, newest first, that make the
// same change: the first, and those from which it came by refreshes alone.
func (s Set) sinceLastRevision(ctx context.Context, versions []Proposal) []Proposal {
	n := 1
	for n < len(versions) && s.isRefreshOf(ctx, versions[n-1].Artifact, versions[n].Artifact) {
		n++
	}
	return versions[:n]
}

// isRefreshOf reports whether next is old's change on another tree. old may be nil.
func (s Set) isRefreshOf(ctx context.Context, next, old *refs.Artifact) bool {
	return old != nil && old.Message == next.Message && slices.EqualFunc(old.Changes, next.Changes, func(then, now artifact.Change) bool {
		if then.Path != now.Path || then.Before == now.Before {
			return then == now
		}
		expected, ok := s.rebased(ctx, then, now)
		return ok && expected == now.After
	})
}

// HasApproval reports whether a reviewer has an approval of p that is not
// revoked, and had not expired by the given time.
func (s Set) HasApproval(p Proposal, reviewer verify.Principal, at time.Time) bool {
	return slices.ContainsFunc(p.Notes, func(note refs.Note) bool {
		owner, _ := s.Policy.Owner(note.Key())
		_, revoked := s.Policy.RevocationOf(note, p.Notes)
		return note.Kind == refs.Approval && owner == reviewer && s.Policy.ByReviewer(p.ID, note) && !revoked && note.Expires.After(at)
	})
}

// ChangesRequested reports whether a request for changes to p is open. It is
// cheaper than Feedback for the many proposals that never had one.
func (s Set) ChangesRequested(ctx context.Context, p Proposal) (bool, error) {
	if !p.Open() {
		return false, nil
	}
	for _, id := range append([]artifact.ID{p.ID}, s.EarlierVersions(p.Artifact)...) {
		notes, err := s.Snapshot.Feedback(id)
		if err != nil || slices.ContainsFunc(notes, func(n refs.Note) bool { return n.Kind == refs.ChangeRequest }) {
			all, err := s.Feedback(ctx, p)
			return all.ChangesRequested(), err
		}
	}
	return false, nil
}

// ChangesRequested reports whether any request is open.
func (c Conversation) ChangesRequested() bool {
	return slices.ContainsFunc(c, func(f Feedback) bool { return f.Open })
}

// Unanswered returns the open requests that the proposer has not replied to.
func (c Conversation) Unanswered() Conversation {
	return c.filter(func(f Feedback) bool { return f.Open && !f.Answered })
}

// Comments returns the comments since the change was last revised.
func (c Conversation) Comments() Conversation {
	return c.filter(func(f Feedback) bool { return f.Kind == refs.Comment && !f.Earlier })
}

// AnsweredBy returns the requests that a new reply to the given feedback answers:
// that request itself, or all of them once no comment is left without a reply.
func (c Conversation) AnsweredBy(to Feedback) Conversation {
	if to.Kind != refs.Comment {
		return c.Unanswered().filter(func(f Feedback) bool { return f.ID == to.ID })
	}
	if slices.ContainsFunc(c.Comments(), func(f Feedback) bool { return f.ID != to.ID && len(f.Replies) == 0 }) {
		return nil
	}
	return c.Unanswered()
}

func (c Conversation) filter(keep func(Feedback) bool) Conversation {
	return slices.DeleteFunc(slices.Clone(c), func(f Feedback) bool { return !keep(f) })
}
