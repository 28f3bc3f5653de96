package verify

import (
	"context"
	"maps"
	"slices"

	"github.com/neutron/neutron/artifact"
)

// isCleared reports whether an edit that looks like a use of l is known to be none.
func (p *past) isCleared(ctx context.Context, e edit, l link, was, is effect) (bool, error) {
	if is == conflicts {
		if possible, err := p.couldBeOverwritten(ctx, l, e); !possible {
			return err == nil, err
		}
	}
	if inherited, err := p.isInherited(ctx, e, l, was, is); inherited || err != nil {
		return inherited, err
	}
	return p.isAnothers(ctx, e, l, is == contained)
}

// couldBeOverwritten reports whether l could have landed without showing: that takes a
// later receipt which starts from its change, or a later attestation of the same lines.
func (p *past) couldBeOverwritten(ctx context.Context, l link, e edit) (bool, error) {
	change, err := p.footprintOf(l)
	if err != nil {
		return false, err
	}
	for _, path := range slices.Compact([]artifact.Path{l.Path, e.Path}) {
		if err := p.trail(path).readAll(); err != nil {
			return false, err
		}
		for _, later := range p.trail(path).links {
			if later.ID == l.ID || later.isOlderThan(l.applied) && later.after() != e.After {
				continue
			}
			if f, err := p.footprintIfThere(later); err != nil || f == nil {
				return err == nil, err
			} else if !f.meets(change) {
				continue
			}
			before, err := p.effectOn(ctx, later.before(), l)
			if err != nil || before == contained || later.isAttested() && l.After.Exists() {
				return err == nil, err
			}
		}
	}
	return false, nil
}

// isInherited reports whether a merge only takes over what another of its parents has
// done since they parted. That parent's history then has an edit of its own, or had
// it before l was made.
func (p *past) isInherited(ctx context.Context, e edit, l link, was, is effect) (bool, error) {
	for _, other := range e.commit.Parents {
		if there, err := p.effectIn(ctx, other, l); err != nil {
			return false, err
		} else if other == e.parent || there != is {
			continue
		}
		bases, err := p.repo.MergeBases(e.parent, other)
		if err != nil {
			return false, err
		}
		unchanged := len(bases) > 0
		for _, base := range bases {
			there, err := p.effectIn(ctx, base, l)
			if err != nil {
				return false, err
			}
			unchanged = unchanged && there == was
		}
		if unchanged {
			return true, nil
		}
	}
	return false, nil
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
		if other.ID == l.ID || other.isAttested() && !other.isOlderThan(l.applied) || isUnusable(p.flaw(p.policy, other.applied, "")) {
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
		if onTop, err := p.isAncestor(start, e.commit.ID); onTop || err != nil {
			return false, err
		}
	}
	used, err := p.spentBy(ctx, earlier)
	return used.commit == e.commit.ID, err
}

// undoneBetween reports whether a receipt from the time between two others puts
// back something that the second one removes.
func (p *past) undoneBetween(first, second link, trail *trail) (bool, error) {
	undo, err := p.footprint(second.after(), second.before())
	if err != nil {
		return false, err
	}
	for _, l := range trail.links {
		if first.compareTimes(l.applied) > 0 || l.compareTimes(second.applied) > 0 || isUnusable(p.flaw(p.policy, l.applied, "")) {
			continue
		}
		if f, err := p.footprintIfThere(l); err != nil || f.shared(undo) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}
