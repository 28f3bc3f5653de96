package refs_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
)

const ledgerRef = "refs/neutron/applied"

var (
	someTime     = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	someDigest   = artifact.Sum(nil)
	someCheckout = artifact.CheckoutID(someDigest)
)

// fixture is a store that tests fill directly, with no check of who may write what.
type fixture struct {
	*testrepo.Repo
	keeper refs.Keeper
	ledger *refs.Ledger
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Repo: testrepo.New(t)}
	f.keeper = refs.KeeperOf(f.Store().Git())
	f.ledger = f.keeper.Ledger("")
	return f
}

func (f *fixture) snapshot() *refs.Snapshot {
	snap, err := f.keeper.Snapshot()
	f.Check(err)
	return snap
}

// manifest returns the manifest of a change that creates one file.
func (f *fixture) manifest(text string) *artifact.Manifest {
	batch := f.keeper.Git().NewBatch()
	content, err := batch.Stream(artifact.Regular, int64(len(text)), git.FromBytes([]byte(text)))
	f.Check(err)
	f.Check(f.keeper.Git().StoreObjects(batch))
	return &artifact.Manifest{
		Project: testrepo.Project, Checkout: someCheckout, Proposer: "test", Time: someTime,
		Bind: artifact.BindTree, State: someDigest, Message: "Change", Changes: []artifact.Change{{Path: "a", After: content}},
	}
}

func (f *fixture) propose(text string) *refs.Artifact {
	id, err := f.keeper.Propose(f.manifest(text))
	f.Check(err)
	a, err := f.snapshot().Artifact(id)
	f.Check(err)
	return a
}

func (f *fixture) sign(a *refs.Artifact, note refs.Note) refs.Note {
	note.Artifact, note.Project, note.Time, note.Author = a.ID, a.Project, someTime, "Test <test@example.com>"
	note, err := note.Sign(f.T.Context(), testrepo.Maintainer)
	f.Check(err)
	return note
}

func (f *fixture) approve(a *refs.Artifact) refs.Note {
	return f.sign(a, refs.Note{Kind: refs.Approval, Policy: someDigest, Checkout: someCheckout, Expires: someTime.Add(time.Hour)})
}

func (f *fixture) claim(a *refs.Artifact, approval refs.Note) (refs.Claim, error) {
	claim := refs.Claim{
		Artifact: a.ID, Transaction: refs.NewTransactionID(), Time: someTime, Checkout: someCheckout, Approvals: []artifact.Digest{approval.Digest()},
	}
	return claim, f.ledger.Claim(a, claim, []refs.Note{approval})
}

// end closes a claim with a record of the given kind.
func (f *fixture) end(claim refs.Claim, kind refs.Kind, voids artifact.ID) error {
	if kind != refs.Applied {
		return f.ledger.End(refs.Outcome{Kind: kind, Artifact: claim.Artifact, Transaction: claim.Transaction, Time: someTime, Reason: "cancelled"})
	}
	receipt, err := refs.Receipt{
		Artifact: claim.Artifact, Project: testrepo.Project, Transaction: claim.Transaction, Time: someTime, Checkout: someCheckout,
		Before: someDigest, After: someDigest, Voids: voids, Approvals: claim.Approvals, Author: "Test <test@example.com>",
	}.Sign(f.T.Context(), testrepo.Developer)
	f.Check(err)
	return f.ledger.Publish(receipt, []artifact.Path{"a"})
}

// forge adds a commit to a ref that edits its files, as anyone who can push could.
func (f *fixture) forge(ref string, edits map[string]git.Entry) {
	repo := f.keeper.Git()
	tip, err := repo.ReadCommit(artifact.ObjectID(f.Git("rev-parse", ref)))
	f.Check(err)
	batch := repo.NewBatch()
	tree, err := batch.EditTree(tip.Tree, edits)
	f.Check(err)
	next, err := batch.Commit(tree, "forged", someTime, tip.ID)
	f.Check(err)
	f.Check(repo.StoreObjects(batch))
	f.Git("update-ref", ref, string(next))
}

// filesIn returns the files below a directory of a ref, by their paths from there.
func (f *fixture) filesIn(ref, dir string) map[string]git.Entry {
	list, err := f.keeper.Git().Files(artifact.ObjectID(f.Git("rev-parse", ref+":"+dir)))
	f.Check(err)
	files := map[string]git.Entry{}
	for _, file := range list {
		files[string(file.Path)] = file.Entry
	}
	return files
}

func ledgerDir(id artifact.ID) string {
	return fmt.Sprintf("artifacts/%s/%s/%s/", id[:2], id[2:4], id[4:])
}

func wantFault(t *testing.T, err error, code fault.Code, reason string) {
	t.Helper()
	if !fault.Is(err, code) || !strings.Contains(err.Error(), reason) {
		t.Errorf("want %s with %q, got %v", code, reason, err)
	}
}

func TestAnApprovalCanBeClaimedAgainOnlyAfterARelease(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, test := range []struct {
		end                   refs.Kind
		sameWorks, freshWorks bool
	}{
		{refs.Claimed, false, true},
		{refs.Failed, false, true},
		{refs.Released, true, true},
		{refs.Applied, false, false},
	} {
		a := f.propose(string(test.end))
		approval := f.approve(a)
		first, err := f.claim(a, approval)
		f.Check(err)
		if test.end != refs.Claimed {
			f.Check(f.end(first, test.end, ""))
		}
		_, same := f.claim(a, approval)
		_, fresh := f.claim(a, f.approve(a))
		if (same == nil) != test.sameWorks || same != nil && !fault.Is(same, fault.ApprovalConsumed) {
			t.Errorf("after a %s, a claim of the same approval gave %v", test.end, same)
		}
		if (fresh == nil) != test.freshWorks || fresh != nil && !fault.Is(fresh, fault.ApprovalConsumed) {
			t.Errorf("after a %s, a claim of a new approval gave %v", test.end, fresh)
		}
	}
}

func TestALedgerRecordBelongsToItsArtifact(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a, undone := f.propose("a"), f.propose("undone")
	for _, end := range []refs.Kind{refs.Released, refs.Failed, refs.Applied} {
		claim, err := f.claim(a, f.approve(a))
		f.Check(err)
		f.Check(f.end(claim, end, undone.ID))
	}
	kinds := map[string]bool{}
	for _, owner := range []artifact.ID{a.ID, undone.ID} {
		_, err := f.snapshot().History(owner)
		f.Check(err)
		for name, entry := range f.filesIn(ledgerRef, ledgerDir(owner)) {
			kind, _, isRecord := strings.Cut(name, ".")
			if !isRecord {
				continue
			}
			kinds[kind] = true
			other := artifact.ID(artifact.Sum([]byte(name)))
			f.forge(ledgerRef, map[string]git.Entry{ledgerDir(other) + name: entry})
			_, err := f.snapshot().History(other)
			wantFault(t, err, fault.StoreCorrupt, "is filed under the wrong artifact")
		}
	}
	if len(kinds) != 6 {
		t.Errorf("want a claim, an approval, a release, a failure, a receipt and a void; tried %v", kinds)
	}
}
