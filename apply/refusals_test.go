//go:build unix

package apply

import (
	"context"
	"maps"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// newEditRig returns a rig whose proposal changes the file "a" from "old" to "new".
func newEditRig(t *testing.T) *rig {
	return newRig(t, picture{"a": plainFile("old\n")}, picture{"a": plainFile("new\n")})
}

// wantRefusal checks that a call fails for the given reason, and leaves the working tree
// and the ledger as they were.
func (r *rig) wantRefusal(code fault.Code, reason string, call func() (Result, error)) {
	r.T.Helper()
	before, claims := r.workTree(), len(r.history().Claims)
	result, err := call()
	if !fault.Is(err, code) || !strings.Contains(err.Error(), reason) || result.Status != Untouched {
		r.T.Errorf("want %s with %q, got %v and the status %q", code, reason, err, result.Status)
	}
	if after := r.workTree(); !maps.Equal(before, after) {
		r.T.Errorf("the working tree changed from\n%sto\n%s", before, after)
	}
	if len(r.history().Claims) != claims {
		r.T.Error("the approval was claimed")
	}
}

func (r *rig) wantApplyRefused(code fault.Code, reason string) {
	r.T.Helper()
	r.wantRefusal(code, reason, func() (Result, error) { return r.apply(r.T.Context(), disk.OS{}) })
}

func (r *rig) take() (Result, error) { return Take(r.T.Context(), r.store, Move{ID: r.artifact.ID}) }

func TestApplyNeedsTheDeveloperRole(t *testing.T) {
	t.Parallel()
	const proposer = testrepo.Key("proposer")
	policy := testrepo.Policy("[principal.proposer]\nrole = \"proposer\"\nkeys = [\"" + proposer.Public() + "\"]\n")
	r := newRig(t, picture{string(verify.PolicyPath): plainFile(policy)}, picture{"a": plainFile("new\n")})
	for _, key := range []testrepo.Key{testrepo.Stranger, proposer} {
		r.wantRefusal(fault.CapabilityDenied, "developer role", func() (Result, error) {
			return Apply(t.Context(), r.store, Request{ID: r.artifact.ID, Signer: key, Author: "Test <test@example.com>"})
		})
	}
}

func TestApplyLeavesAValidPolicy(t *testing.T) {
	t.Parallel()
	for reason, next := range map[string]node{
		"unknown key":        plainFile(testrepo.Policy("colour = true\n")),
		"another project id": plainFile(strings.Replace(testrepo.Policy(""), "0123", "3210", 1)),
		"the change deletes": {},
		"not a regular file": linkTo("elsewhere"),
	} {
		newRig(t, nil, picture{string(verify.PolicyPath): next}).wantApplyRefused(fault.InvalidInput, reason)
	}
}

// Take needs no approval, so a proposal must not be able to choose what it writes.
func TestTakeWritesOnlyWhatHeadHas(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"a", "not-in-head"} {
		r := newEditRig(t)
		r.paint(picture{path: plainFile("invented\n")})
		r.propose(picture{path: plainFile("new\n")})
		r.paint(picture{path: plainFile("new\n")})
		r.wantRefusal(fault.ProjectStateMismatch, "HEAD has moved under "+path, r.take)
	}
}

// proposeAltered replaces the rig's proposal with an altered copy, and approves that.
func (r *rig) proposeAltered(alter func(*artifact.Manifest)) {
	m := *r.artifact.Manifest
	alter(&m)
	id, err := refs.KeeperOf(r.store.Git()).Propose(&m)
	r.Check(err)
	r.artifact, err = r.refsNow().Artifact(id)
	r.Check(err)
	r.approve()
}

func TestApplyRefusesAProposalMadeUnderOtherTerms(t *testing.T) {
	t.Parallel()
	r := newEditRig(t)
	r.proposeAltered(func(m *artifact.Manifest) { m.Bind = artifact.BindPaths })
	r.wantApplyRefused(fault.CapabilityChanged, `was proposed with bind = "paths"`)

	r = newEditRig(t)
	r.proposeAltered(func(m *artifact.Manifest) { m.Project = "fedcba9876543210fedcba9876543210" })
	r.wantApplyRefused(fault.ApprovalScopeMismatch, "belongs to another project")
}

func TestApplyNeedsAWorkingTree(t *testing.T) {
	t.Parallel()
	r, bare := newEditRig(t), testrepo.New(t)
	bare.Git("clone", "--quiet", "--mirror", r.Dir, "mirror")
	bare.Dir = bare.Path("mirror")
	if err := Check(t.Context(), bare.Store(), Request{ID: r.artifact.ID}); err == nil || !strings.Contains(err.Error(), "working tree") {
		t.Errorf("got %v", err)
	}
}

// hookedSigner calls a function before it signs.
type hookedSigner struct {
	testrepo.Key
	before func()
}

func (s hookedSigner) Sign(ctx context.Context, namespace string, message []byte) ([]byte, error) {
	s.before()
	return s.Key.Sign(ctx, namespace, message)
}

func TestTheWholeTreeIsCheckedAgainAfterASlowSigner(t *testing.T) {
	t.Parallel()
	r := newRig(t, picture{"a": plainFile("old\n"), "other": plainFile("old\n")}, picture{"a": plainFile("new\n")})
	var waited atomic.Int64
	signer := hookedSigner{testrepo.Developer, func() {
		if err := os.WriteFile(r.Path("other"), []byte("edited at the prompt\n"), 0o644); err != nil {
			t.Error(err)
		}
		waited.Store(int64(time.Minute))
	}}
	sys := system{disk.OS{}, func() time.Time { return r.now.Add(time.Duration(waited.Load())) }}
	result, err := sys.apply(t.Context(), r.store, Request{ID: r.artifact.ID, Signer: signer, Author: "Test <test@example.com>"})
	if !fault.Is(err, fault.ProjectStateMismatch) || result.Status != Untouched || r.nodeAt("a").data != "old\n" {
		t.Errorf("got %v, %v", result.Status, err)
	}
}

func TestApplyRefusesWhatAFilterCannotProduce(t *testing.T) {
	t.Parallel()
	r := newRig(t, picture{".gitattributes": plainFile("a filter=broken\n")}, picture{"a": plainFile("new\n")})
	for key, value := range map[string]string{"smudge": "false", "clean": "cat", "required": "true"} {
		r.Git("config", "filter.broken."+key, value)
	}
	r.store = r.Store()
	r.wantApplyRefused(fault.OperationFailed, "a filter could not produce the files")

	pointer := "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("a", 64) + "\nsize 1\n"
	r = newRig(t, picture{".gitattributes": plainFile("a filter=lfs\n")}, picture{"a": plainFile(pointer)})
	r.wantApplyRefused(fault.OperationFailed, "its content could not be fetched")
}

// newTakeRig returns a rig whose proposal's edit to "dir/a" is in the working tree.
func newTakeRig(t *testing.T) *rig {
	r := newRig(t, picture{"dir/a": plainFile("old\n")}, picture{"dir/a": plainFile("new\n")})
	r.paint(picture{"dir/a": plainFile("new\n")})
	return r
}

func (r *rig) restore() (Result, error) {
	return Restore(r.T.Context(), r.store, Move{ID: r.artifact.ID})
}

func TestTakeChecksTheProposalAndTheFiles(t *testing.T) {
	t.Parallel()
	r := newTakeRig(t)
	r.paint(picture{"dir/a": plainFile("edited since\n")})
	r.wantRefusal(fault.ProjectStateMismatch, "dir/a", r.take)

	// Once the files are taken, the proposal must still hold the edits.
	r = newTakeRig(t)
	r.proposeAltered(func(m *artifact.Manifest) { m.Changes[0].After.Digest = artifact.Sum(nil) })
	r.wantRefusal(fault.PayloadDigestMismatch, "does not match its digest", r.take)
}

func TestTakeAndRestoreDoNotFollowASymlink(t *testing.T) {
	t.Parallel()
	r := newTakeRig(t)
	r.Check(os.Rename(r.Path("dir"), r.Path("elsewhere")))
	r.paint(picture{"dir": linkTo("elsewhere")})
	r.wantRefusal(fault.ContainmentFailed, "dir", r.take)

	r = newRig(t, nil, picture{"dir/a": plainFile("new\n")})
	r.paint(picture{"dir/a": plainFile("new\n")})
	_, err := r.take()
	r.Check(err)
	r.Check(os.RemoveAll(r.Path("dir")))
	r.paint(picture{"elsewhere/b": plainFile("b\n"), "dir": linkTo("elsewhere")})
	r.wantRefusal(fault.ContainmentFailed, "dir", r.restore)
}

func TestRestoreOverwritesNoUncommittedEdit(t *testing.T) {
	t.Parallel()
	edits := picture{"a": plainFile("new\n"), "b": plainFile("new\n")}
	r := newRig(t, picture{"a": plainFile("old\n")}, edits)
	r.paint(edits)
	_, err := r.take()
	r.Check(err)
	r.paint(picture{"a": plainFile("edited since\n")})
	r.wantRefusal(fault.ProjectStateMismatch, "would overwrite later changes to a", r.restore)
}

func TestRestoreStaysInItsCheckout(t *testing.T) {
	t.Parallel()
	r := newTakeRig(t)
	_, err := r.take()
	r.Check(err)
	linked := t.TempDir()
	r.Git("worktree", "add", "--quiet", "--detach", linked)
	r.Dir = linked
	r.store = r.Store()
	r.wantRefusal(fault.RootMismatch, "was taken from another checkout", r.restore)
}

// The edit comes before each operation in turn, up to the first write.
func TestAnEditDuringTakeOrRestoreSurvives(t *testing.T) {
	t.Parallel()
	r := newTakeRig(t)
	edit := plainFile("edited meanwhile\n")
	for _, op := range []operation{opTake, opRestore} {
		start := r.look()
		move := func(files disk.FS) (Result, error) {
			return r.system(files).move(t.Context(), r.store, Move{ID: r.artifact.ID, Transaction: r.tx}, op)
		}
		for at, writing := 0, false; !writing; at++ {
			calls, when := 0, ""
			result, err := r.tapped(false, func(c fsCall, do func() error) error {
				if calls == at {
					when, writing = c.String(), c.writesTree()
					r.paint(picture{"dir/a": edit})
				}
				calls++
				return do()
			}, move)
			if err == nil || r.nodeAt("dir/a") != edit {
				t.Fatalf("%s with an edit before %q: got %s, %v, and the tree\n%s", op, when, result.Status, err, r.workTree())
			}
			r.reset(start)
		}
		_, err := move(disk.OS{})
		r.Check(err)
	}
}

func TestAJournalNamesOnlyAStagingDirectory(t *testing.T) {
	// Recovery removes that directory.
	j := journal{operation: opTake, transaction: refs.NewTransactionID(), artifact: artifact.ID(artifact.Sum(nil)), staging: "cafe"}
	if _, err := parseJournal(j.encode()); err == nil || !strings.Contains(err.Error(), "is not a staging directory") {
		t.Errorf("got %v", err)
	}
}

func TestApplyNeedsASignerAndAnAuthor(t *testing.T) {
	t.Parallel()
	r := newEditRig(t)
	for _, req := range []Request{{ID: r.artifact.ID, Signer: testrepo.Developer}, {ID: r.artifact.ID, Author: "Test <test@example.com>"}} {
		r.wantRefusal(fault.InvalidInput, "needs a signer and an author", func() (Result, error) { return Apply(t.Context(), r.store, req) })
	}
}

func TestANewApprovalDoesNotApplyAProposalAgain(t *testing.T) {
	t.Parallel()
	r := newEditRig(t)
	_, err := r.apply(t.Context(), disk.OS{})
	r.Check(err)
	r.paint(picture{"a": plainFile("old\n")})
	r.approve()
	r.tx = refs.NewTransactionID()
	r.wantApplyRefused(fault.ApprovalConsumed, "was already applied")
}

func TestApplyDoesNotWriteThroughASymlink(t *testing.T) {
	t.Parallel()
	r := newRig(t, picture{"elsewhere/b": plainFile("b\n")}, picture{"dir/a": plainFile("new\n")})
	r.paint(picture{"dir": linkTo("elsewhere")})
	r.wantApplyRefused(fault.ContainmentFailed, "dir")
}

func TestRestoreFailsIfCommitsConflictWithEveryEdit(t *testing.T) {
	t.Parallel()
	r := newTakeRig(t)
	_, err := r.take()
	r.Check(err)
	r.paint(picture{"dir/a": plainFile("edited since\n")})
	r.Commit("Edit")
	r.wantRefusal(fault.ProjectStateMismatch, "would overwrite later changes to dir/a", r.restore)
}
