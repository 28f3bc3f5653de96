package verify

import (
	"context"
	"errors"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/refs"
)

// RangeStrict is Range for a required check, which must not pass by looking at the
// wrong thing. With the same code, it also fails an empty range, a base with no
// policy, a path that conflicts with the base, and a commit that was slipped into
// an attested run and changes a governed path outside the attested change.
func RangeStrict(ctx context.Context, store *refs.Store, base, head artifact.ObjectID) (*Report, error) {
	w, err := walkRange(ctx, store, base, base, head)
	if fault.Is(err, fault.NotInitialized) {
		return &Report{Commits: []CommitReport{}}, errNoBasePolicy
	} else if err != nil {
		return nil, err
	}
	if err := w.failInsertedCommits(); err != nil {
		return nil, wrapIncomplete(w.repo, err)
	}
	report, err := w.result()
	switch {
	case err != nil:
		return report, err
	case w.root != "":
		return report, errNoBasePolicy
	case len(w.nodes) == 0:
		return report, fault.New(fault.UnverifiedChange, "the range %s..%s has no commits, so nothing was checked", base.Short(), head.Short()).
			Next("give the tip of the target branch as BASE, and the commit that is to land as HEAD")
	case len(w.landing.Conflicts) == 0:
		return report, nil
	}
	for _, path := range w.landing.Conflicts {
		report.Commits[len(report.Commits)-1].fail(path, "it conflicts with the base")
	}
	return report, fault.New(fault.UnverifiedChange, "the range conflicts with its base in %s, so what would land is not known", safetext.List(w.landing.Conflicts)).
		Next("merge %s into the branch or rebase onto it, resolve the conflict, and have the result attested", base.Short())
}

var errNoBasePolicy = fault.New(fault.UnverifiedChange, "the range has no base with %s, so its own policy would be taken on trust", PolicyPath).
	Next("give BASE..HEAD with a BASE that has the policy; the commit that adds it can only be verified without --strict")

// failInsertedCommits fails the commits of copied runs that change more than was attested,
// unless one of the attested commits made the same change.
func (w *walk) failInsertedCommits() error {
	signed := map[*attestedRun]map[git.File]bool{}
	for _, n := range w.nodes {
		if n.run == nil || n.run.isOriginal() {
			continue
		}
		for _, delta := range unattestedChanges(n.policy, n, n.run.steps) {
			if signed[n.run] == nil {
				var err error
				if signed[n.run], err = w.attestedResults(n.run.records); err != nil {
					return err
				}
			}
			if _, attested := n.run.Change(delta.Path); !attested && !signed[n.run][git.File{Path: delta.Path, Entry: delta.After}] {
				n.report.fail(delta.Path, "it is not part of "+n.run.ID.Short()+", nor known to have been in the commits that were attested")
			}
		}
	}
	return nil
}

// attestedResults returns what the attested commits put at the paths that they
// change. It is empty if they are not in this clone.
func (w *walk) attestedResults(a *records) (map[git.File]bool, error) {
	results := map[git.File]bool{}
	commits, err := w.graph.Since(a.Base, a.Head)
	if errors.Is(err, git.ErrMissing) {
		return results, nil
	} else if err != nil {
		return nil, err
	}
	for _, commit := range commits {
		deltas, err := w.repo.ChangesOf(commit)
		if err != nil {
			return nil, err
		}
		for _, delta := range deltas {
			results[git.File{Path: delta.Path, Entry: delta.After}] = true
		}
	}
	return results, nil
}
