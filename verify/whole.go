package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// checkWhole fails a range that ends with only part of an approved change.
func (w *walk) checkWhole(ctx context.Context) error {
	checked := map[artifact.ID]bool{}
	for i := range slices.Backward(w.commits) {
		report := &w.report.Commits[i]
		for _, id := range report.Artifacts {
			if checked[id] {
				continue
			}
			checked[id] = true
			a := w.ledger.loaded[id]
			for _, change := range a.Changes {
				if present, err := w.accountedFor(ctx, i, link{a, &change}); err != nil {
					return err
				} else if !present {
					report.fail(change.Path, fmt.Sprintf("this part of %s is missing at the end of the range", id.Short()))
				}
			}
		}
	}
	return nil
}

// accountedFor reports whether a commit has used l, or its result is there
// anyway, or other receipts took it back within the same squash.
func (w *walk) accountedFor(ctx context.Context, i int, l link) (bool, error) {
	policy := w.judgedBy[i]
	if len(w.used[l.use()]) > 0 || !policy.Governs(l.Path) {
		return true, nil
	}
	for _, commit := range []git.Commit{w.commits[i], w.commits[len(w.commits)-1]} {
		if holds, err := w.holds(ctx, commit.ID, l); holds || err != nil {
			return true, err
		}
	}
	if users, err := w.past.users(ctx, l, w.used); len(users) > 0 || err != nil {
		return true, err
	}
	// A squash hides a round trip: from l's result back to where l started, or
	// to where an earlier receipt of the same squash did.
	parent, err := w.repo.FirstParent(w.commits[i])
	if err != nil {
		return false, err
	}
	ends := []git.Entry{git.EntryOf(l.Before)}
	for _, commit := range []git.Commit{parent, w.commits[i]} {
		entry, err := w.repo.FileAt(commit.Tree, l.Path)
		if err != nil {
			return false, err
		}
		ends = append(ends, entry)
	}
	for _, end := range ends {
		onward := git.Delta{Path: l.Path, Before: git.EntryOf(l.After), After: end}
		_, err := w.ledger.exactly(onward, func(next link) error {
			if err := w.ledger.flaw(policy, next.applied); err != nil {
				return err
			}
			return w.unspent(ctx, next, i, map[artifact.ObjectID]bool{w.commits[i].ID: true})
		})
		if !isUnusable(err) {
			return true, err
		}
	}
	return false, nil
}
