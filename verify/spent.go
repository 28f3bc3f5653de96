package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// users returns the commits that have used l, in the range and before it.
func (w *walk) users(ctx context.Context, l link) ([]artifact.ObjectID, error) {
	return w.past.users(ctx, l, w.forkPoint, w.used)
}

// users returns the commits that have used l, or an attestation that covers it:
// those in the base's history, and those that used names.
func (p *past) users(ctx context.Context, l link, forkPoint func(artifact.ObjectID) artifact.ObjectID, used map[use][]artifact.ObjectID) ([]artifact.ObjectID, error) {
	absorbing, err := p.ledger.absorbedBy(ctx, l)
	if err != nil {
		return nil, err
	}
	var users []artifact.ObjectID
	for _, carrier := range append(absorbing, l) {
		earlier, err := p.spentBy(ctx, carrier, forkPoint)
		if err != nil {
			return nil, err
		}
		if earlier != "" {
			users = append(users, earlier)
		}
		users = append(users, used[carrier.use()]...)
	}
	return users, nil
}

// forkPoint returns a commit with no more of the base's history than id has.
// It saves asking about each commit of a linear range.
func (w *walk) forkPoint(id artifact.ObjectID) artifact.ObjectID {
	if _, inRange := w.position[id]; inRange && id != "" && w.linear && len(w.commits[0].Parents) == 1 {
		return w.commits[0].Parents[0]
	}
	return id
}

// unspent returns nil if commit i may use l. Uses by the excused commits do not count.
func (w *walk) unspent(ctx context.Context, l link, i int, excused map[artifact.ObjectID]bool) error {
	users, err := w.users(ctx, l)
	if err != nil {
		return err
	}
	for _, user := range users {
		if excused[user] {
			continue
		}
		if twin, err := w.isTwin(ctx, l, user, i); err != nil {
			return err
		} else if !twin {
			return unusable{fmt.Sprintf("the approval of %s was already used by commit %s", l.ID.Short(), user.Short())}
		}
	}
	return nil
}

// isTwin reports whether user and commit i are the same change on two branches,
// as after a cherry-pick. Joining them lands it once, unless the other branch
// has taken it back by then.
func (w *walk) isTwin(ctx context.Context, l link, user artifact.ObjectID, i int) (bool, error) {
	commit := w.commits[i].ID
	if w.reaches(commit, user) {
		return false, nil
	}
	sides := []artifact.ObjectID{w.base}
	for _, later := range w.commits[i:] {
		if len(later.Parents) > 1 && w.reaches(later.ID, commit) && w.reaches(later.ID, user) {
			sides = slices.DeleteFunc(slices.Clone(later.Parents), func(parent artifact.ObjectID) bool { return !w.reaches(parent, user) })
			break
		}
	}
	for _, side := range sides {
		if holds, err := w.holds(ctx, side, l); !holds || err != nil {
			return false, err
		}
	}
	return true, nil
}

// holds reports whether a commit's content has l's change in it.
func (w *walk) holds(ctx context.Context, id artifact.ObjectID, l link) (bool, error) {
	entry, err := w.repo.FileIn(id, l.Path)
	if err != nil {
		return false, err
	}
	return w.ledger.contains(ctx, entry, l)
}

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
				if present, err := w.accountedFor(ctx, i, link{a, change}); err != nil {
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
	if users, err := w.users(ctx, l); len(users) > 0 || err != nil {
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
		_, _, err := w.ledger.exactly(onward, func(next link) error {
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
