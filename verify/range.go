package verify

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/refs"
)

// Range checks the commits that are in head's history and not in base's, and the
// tree that they would land on base. An empty base means all of head's history.
// The policy is base's.
//
// If either check fails, Range returns the whole report and an error with the code
// unverified-change.
func Range(ctx context.Context, store *refs.Store, base, head artifact.ObjectID) (*Report, error) {
	return RangeUnder(ctx, store, base, base, head)
}

// RangeUnder is Range with the policy of another commit, such as the main
// branch's for a release branch that has not had its changes.
func RangeUnder(ctx context.Context, store *refs.Store, policyCommit, base, head artifact.ObjectID) (*Report, error) {
	w, err := walkRange(ctx, store, policyCommit, base, head)
	if err != nil {
		return nil, err
	}
	return w.result()
}

// walkRange judges the commits of a range, and its landing.
func walkRange(ctx context.Context, store *refs.Store, policyCommit, base, head artifact.ObjectID) (*walk, error) {
	w, err := walkCommits(ctx, store, policyCommit, base, head)
	if err != nil {
		return nil, err
	}
	return w, wrapIncomplete(w.repo, w.checkLanding(ctx))
}

func walkCommits(ctx context.Context, store *refs.Store, policyCommit, base, head artifact.ObjectID) (*walk, error) {
	if head == "" {
		return nil, fault.New(fault.InvalidInput, "the range has no head").Next("give the id of the commit to verify")
	}
	w, err := newWalk(store, policyCommit, base)
	if err == nil {
		err = w.checkCommits(ctx, head)
	}
	return w, wrapIncomplete(store.Git(), err)
}

// result marks each tip that may not land, and returns the report with the error
// that goes with it.
func (w *walk) result() (*Report, error) {
	failed := w.failed() // by their own changes
	named := map[artifact.Path]bool{}
	for _, n := range failed {
		for _, failure := range n.report.Failures {
			named[failure.Path] = true
		}
	}
	for _, landed := range w.landing.Paths {
		if landed.Failure != "" {
			w.byID[landed.Commit].report.fail(landed.Path, landed.Failure+" (in the tree that would land)")
		}
	}
	count := len(w.failed())
	if count == 0 {
		return w.report(), nil
	}
	hint, err := w.attestHint(failed)
	if err != nil {
		return nil, wrapIncomplete(w.repo, err)
	}
	report := w.report()
	return report, fault.New(fault.UnverifiedChange, "%d of %s did not verify%s", count, safetext.Count(len(report.Commits), "commit"), w.landing.summary(named)).
		Next("if their receipts are in another clone, fetch them with: neutron sync --fetch-only\n%s", hint)
}

// summary names the paths that may not land though no commit fails on them, as the
// end of a sentence.
func (l *Landing) summary(named map[artifact.Path]bool) string {
	var paths []artifact.Path
	for _, landed := range l.Paths {
		if landed.Failure != "" && !named[landed.Path] {
			paths = append(paths, landed.Path)
		}
	}
	if slices.Sort(paths); len(paths) == 0 {
		return ""
	}
	return ", and " + safetext.List(slices.Compact(paths)) + " would not land as approved"
}

func (w *walk) failed() []*node {
	return slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return !n.failed() })
}

func (w *walk) report() *Report {
	report := &Report{Commits: w.trustedCommits, Landing: w.landing}
	if report.Commits == nil {
		report.Commits = make([]CommitReport, 0, len(w.nodes))
	}
	for _, n := range w.nodes {
		if n.report.Verdict != "" { // see forget
			report.Commits = append(report.Commits, n.report)
		}
	}
	return report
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
		err = w.checkStaged(ctx, head)
	}
	if err != nil {
		return nil, wrapIncomplete(repo, err)
	}
	if !w.nodes[0].failed() {
		return w.report(), nil
	}
	return w.report(), fault.New(fault.UnverifiedChange, "the index holds %s that nobody approved", safetext.Count(len(w.nodes[0].report.Failures), "change")).
		Next("make a proposal of them with 'neutron propose --take -m MESSAGE',\nor commit with 'git commit --no-verify' and have the commit attested")
}

// wrapIncomplete gives missing objects their own code, since fetching mends them.
func wrapIncomplete(repo *git.Repo, err error) error {
	if !errors.Is(err, git.ErrBadObject) || fault.Is(err, fault.StoreCorrupt) {
		return err
	}
	if repo.Shallow { // so nothing is damaged
		return fault.New(fault.HistoryIncomplete, "the history is incomplete: %s", strings.TrimPrefix(err.Error(), git.ErrBadObject.Error()+": ")).
			Next("this is a shallow clone; run 'git fetch --unshallow'")
	}
	return fault.New(fault.HistoryIncomplete, "the history is incomplete: %w", err).Next("run 'git fetch', then 'git fsck'")
}

// Unexplained returns those of the changes whose path goes from the commit's
// content to their before-content without standing receipts. A commit of their
// results would carry those unapproved edits along.
func (p *Policy) Unexplained(snap *refs.Snapshot, commit artifact.ObjectID, changes []artifact.Change) ([]artifact.Path, error) {
	w := newWalkUnder(newStoreReader(snap), p, commit)
	usable := w.filterFor(context.Background(), w.addUncommitted(commit))
	var paths []artifact.Path
	for _, change := range changes {
		committed, err := w.fileIn(commit, change.Path)
		if err != nil {
			return nil, err
		}
		delta := git.Delta{Path: change.Path, Before: committed, After: git.EntryOf(change.Before)}
		if delta.Before == delta.After {
			continue
		}
		if _, err = w.findExactChain(delta, false, usable); isUnusable(err) {
			paths = append(paths, change.Path)
		} else if err != nil {
			return nil, wrapIncomplete(w.repo, err)
		}
	}
	return paths, nil
}
