package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
)

// users returns the commits that have used l, or an attestation that covers it:
// those in the base's history, and those that used names.
func (p *past) users(ctx context.Context, l link, used map[use][]artifact.ObjectID) ([]artifact.ObjectID, error) {
	absorbing, err := p.ledger.absorbedBy(ctx, l)
	if err != nil {
		return nil, err
	}
	var users []artifact.ObjectID
	for _, carrier := range append(absorbing, l) {
		earlier, err := p.spentBy(ctx, carrier)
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

// unspent returns nil if commit i may use l. Uses by the excused commits do not count.
func (w *walk) unspent(ctx context.Context, l link, i int, excused map[artifact.ObjectID]bool) error {
	users, err := w.past.users(ctx, l, w.used)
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
