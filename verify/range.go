package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/plain"
	"github.com/neutron/neutron/refs"
)

// Range checks the commits that are in head's history and not in base's. An
// empty base means all of them. The policy is base's.
//
// If a commit fails, Range returns the whole report and an error with the code
// unverified-change.
func Range(ctx context.Context, store *refs.Store, base, head artifact.ObjectID) (*Report, error) {
	return RangeUnder(ctx, store, base, base, head)
}

// RangeUnder is Range with the policy of another commit, such as the main
// branch's for a release branch that has not had its changes.
func RangeUnder(ctx context.Context, store *refs.Store, judge, base, head artifact.ObjectID) (*Report, error) {
	w, err := newWalk(store, judge, base)
	if err == nil {
		err = w.run(ctx, head)
	}
	if err != nil {
		return nil, incomplete(store.Git(), err)
	}
	failed := w.failed()
	if len(failed) == 0 {
		return w.report, nil
	}
	return w.report, fault.New(fault.UnverifiedChange, "%d of %s did not verify", len(failed), plain.Count(len(w.commits), "commit")).
		Next("if their receipts are in another clone, fetch them with: neutron sync --fetch-only\n%s", w.remedy(w.commits[failed[0]], head))
}

// remedy names the shortest range whose attestation would settle every failure.
func (w *walk) remedy(firstFailed git.Commit, head artifact.ObjectID) string {
	starts := []artifact.ObjectID{cmp.Or(w.root, w.base)}
	if w.linear && len(firstFailed.Parents) == 1 {
		starts = []artifact.ObjectID{firstFailed.Parents[0], starts[0]}
	}
	for _, start := range starts {
		fork, _ := w.repo.ForkPoint(start, head)
		if net, err := w.repo.DiffCommits(fork, head); len(net) > 0 || err != nil {
			return fmt.Sprintf("otherwise a maintainer can review the commits with: neutron attest %s..%s", start.Short(), head.Short())
		}
	}
	return "otherwise drop the commits, which together change nothing"
}

// Staged checks the commit that the index would make. Part of an approved
// change passes, since the next commit may hold the rest.
func Staged(ctx context.Context, store *refs.Store) (*Report, error) {
	repo := store.Git()
	if err := repo.NeedWorkTree(); err != nil {
		return nil, err
	}
	head, err := repo.Head()
	if err != nil {
		return nil, err
	}
	w, err := newWalk(store, head.ID, head.ID)
	if err == nil {
		err = w.runStaged(ctx, head)
	}
	if err != nil {
		return nil, incomplete(repo, err)
	}
	if len(w.failed()) == 0 {
		return w.report, nil
	}
	return w.report, fault.New(fault.UnverifiedChange, "the index holds %s that nobody approved", plain.Count(len(w.report.Commits[0].Failures), "change")).
		Next("make a proposal of them with 'neutron propose --take -m MESSAGE',\nor commit with 'git commit --no-verify' and have the commit attested")
}

// incomplete gives missing objects their own code, since fetching mends them.
func incomplete(repo *git.Repo, err error) error {
	if !errors.Is(err, git.ErrBadObject) || fault.Is(err, fault.StoreCorrupt) {
		return err
	}
	if repo.Shallow { // so nothing is damaged
		return fault.New(fault.HistoryIncomplete, "the history is incomplete: %s", strings.TrimPrefix(err.Error(), git.ErrBadObject.Error()+": ")).
			Next("this is a shallow clone; run 'git fetch --unshallow'")
	}
	return fault.New(fault.HistoryIncomplete, "the history is incomplete: %w", err).Next("run 'git fetch', then 'git fsck'")
}
