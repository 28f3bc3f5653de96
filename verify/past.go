package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// past answers whether the history of a base has used a receipt.
//
// A pusher has shaped that history, so past does not ask which receipts its commits
// were verified by. It looks at content, through every parent: a change is spent
// once it could be made on a parent and can no longer be made on the child. Either
// the child has it, or has rewritten the same lines and so may have had it.
type past struct {
	*ledger
	policy *Policy
	base   artifact.ObjectID

	windows *windows
	users   map[use]user
}

// user is the commit that has used a receipt's change. The zero value is none.
type user struct {
	commit artifact.ObjectID
	unsure bool // it rewrote the same lines
}

func (u user) reason(l link) error {
	if u.unsure {
		return unusable(fmt.Sprintf("the approval of %s counts as already used by commit %s, which rewrote the same lines", l.ID.Short(), u.commit.Short()))
	}
	return unusable(fmt.Sprintf("the approval of %s was already used by commit %s", l.ID.Short(), u.commit.Short()))
}

// newPast takes a nil policy for a base from before any, which has used nothing.
func newPast(ledger *ledger, policy *Policy, base artifact.ObjectID) *past {
	return &past{ledger, policy, base, newWindows(ledger, base), map[use]user{}}
}

// spentBy returns the commit in the base's history that used l, if any did.
func (p *past) spentBy(ctx context.Context, l link) (user, error) {
	if known, asked := p.users[l.use()]; asked || p.policy == nil {
		return known, nil
	}
	edits, err := p.editsSince(ctx, l)
	if err != nil || len(edits) == 0 {
		return user{}, err
	}
	p.users[l.use()] = user{} // so that l excuses no other receipt while it asks about them
	found, err := p.firstUser(ctx, l, edits)
	if p.users[l.use()] = found; err != nil {
		delete(p.users, l.use())
	}
	return found, err
}

// editsSince returns what the base's history has done to l's file, under any of
// its names, since l was made.
func (p *past) editsSince(ctx context.Context, l link) ([]edit, error) {
	var all []edit
	for _, start := range l.startingPoints() {
		edits, err := p.windows.edits(ctx, start, l.Path)
		if err != nil {
			return nil, err
		}
		all = append(all, edits...)
		if !l.isEdit() || !slices.ContainsFunc(edits, func(e edit) bool { return !e.After.Exists() }) {
			continue
		}
		names, err := p.laterNames(l.Path)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if edits, err = p.windows.edits(ctx, start, name.path); err != nil {
				return nil, err
			}
			all = append(all, edits...)
		}
	}
	return all, nil
}

// firstUser returns the first edit that has l's change, or else the first that may have had it.
func (p *past) firstUser(ctx context.Context, l link, edits []edit) (user, error) {
	change, err := p.footprintOf(l)
	if errors.Is(err, git.ErrMissing) { // so no edit can be told from a use
		at := slices.IndexFunc(edits, func(e edit) bool { return e.After == l.after() })
		return user{edits[max(at, 0)].commit, at < 0}, nil
	} else if err != nil {
		return user{}, err
	}
	var found user
	var applied, excused bool // l could be made on some content so far; an edit was another receipt's
	for _, e := range edits {
		done, err := p.footprint(e.Before, e.After)
		if err != nil {
			return user{}, err
		} else if l.isEdit() && e.Before.Exists() && len(change) > 0 && done.shared(change) == 0 {
			continue
		}
		was, is, err := p.effectsAround(ctx, e, l)
		if err != nil {
			return user{}, err
		}
		applied = applied || was == applies
		if !applied || was == is || was == contained || is == applies || is == noFile || excused && e.inherited {
			continue
		}
		switch other, err := p.isAnothers(ctx, e, l, is == contained); {
		case err != nil:
			return user{}, err
		case other:
			excused = true
		case is == contained:
			return user{commit: e.commit}, nil
		default:
			found = cmp.Or(found, user{e.commit, true})
		}
	}
	return found, nil
}

// effectsAround returns l's effect on the content before an edit, and after it.
func (p *past) effectsAround(ctx context.Context, e edit, l link) (was, is effect, err error) {
	if was, err = p.effectOn(ctx, e.Before, l); err != nil {
		return was, is, err
	}
	// Among repeated lines, a change that was just made can seem to apply again.
	merged, _, err := p.merge(ctx, l.before(), e.Before, l.after())
	if err != nil || was == applies && merged == e.After {
		return was, contained, err
	}
	is, err = p.effectOn(ctx, e.After, l)
	return was, is, err
}

// isAnothers reports whether an edit that looks like a use of l is the work of
// another receipt. same says that the edit has l's very change.
func (p *past) isAnothers(ctx context.Context, e edit, l link, same bool) (bool, error) {
	done, err := p.footprint(e.Before, e.After)
	if err != nil {
		return false, err
	}
	trail := p.trail(e.Path)
	if err := trail.readAll(); err != nil {
		return false, err
	}
	for _, other := range trail.links {
		// An attestation that is not older may cover commits that have l's change.
		if other.ID == l.ID || other.isAttested() && !other.recordedAt().Before(l.recordedAt()) || isUnusable(p.flaw(p.policy, other.applied, "")) {
			continue
		}
		if f, err := p.footprintIfThere(other); err != nil {
			return false, err
		} else if f == nil || !maps.Equal(f, done) {
			continue
		} else if !same {
			return true, nil
		}
		if again, err := p.approvesAgain(ctx, e, other, l); again || err != nil {
			return again, err
		}
	}
	return false, nil
}

// approvesAgain reports whether the edit used an earlier receipt, whose change was
// undone before l approved it again. Two that were open at once both count as used.
func (p *past) approvesAgain(ctx context.Context, e edit, earlier, l link) (bool, error) {
	if undone, err := p.undoneBetween(earlier, l, p.trail(e.Path)); !undone {
		return false, err
	}
	for _, start := range l.startingPoints() {
		if onTop, err := p.isAncestor(start, e.commit); onTop || err != nil {
			return false, err
		}
	}
	used, err := p.spentBy(ctx, earlier)
	return used.commit == e.commit, err
}

// undoneBetween reports whether a receipt from the time between two others puts
// back something that the second one removes.
func (p *past) undoneBetween(first, second link, trail *trail) (bool, error) {
	undo, err := p.footprint(second.after(), second.before())
	if err != nil {
		return false, err
	}
	for _, l := range trail.links {
		if l.recordedAt().Before(first.recordedAt()) || l.recordedAt().After(second.recordedAt()) || isUnusable(p.flaw(p.policy, l.applied, "")) {
			continue
		}
		if f, err := p.footprintIfThere(l); err != nil || f.shared(undo) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}

// footprintIfThere returns nil for a link whose content is not in this clone.
func (r *ledger) footprintIfThere(l link) (footprint, error) {
	f, err := r.footprintOf(l)
	if errors.Is(err, git.ErrMissing) {
		return nil, nil
	}
	return f, err
}
