package verify

import (
	"cmp"
	"context"
	"slices"

	"github.com/neutron/neutron/artifact"
)

// An edit that brings a receipt's change in is a use of it, except in two cases.

// isInherited reports whether a merge only takes over what another of its parents has
// done since they parted. That parent's history then has an edit of its own, or had
// it before l was made.
func (p *past) isInherited(ctx context.Context, e edit, l link, was effect) (bool, error) {
	for _, other := range e.commit.Parents {
		if there, err := p.effectIn(ctx, other, l); err != nil {
			return false, err
		} else if other == e.parent || there != contained {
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

// earlierApproval returns the receipt that an edit used, if that is one whose change
// was undone before l approved it again. Two that were open at once both count as
// used. Each earlier receipt accounts for one edit, so those that have are passed over.
func (p *past) earlierApproval(ctx context.Context, e edit, l link, edits []edit, counted []artifact.ID) (artifact.ID, error) {
	trail := p.trail(e.Path)
	if err := trail.readAll(); err != nil {
		return "", err
	}
	for _, earlier := range trail.links {
		// An attestation that is not older may cover commits that have l's change.
		if earlier.ID == l.ID || slices.Contains(counted, earlier.ID) || earlier.compareTimes(l.applied) > 0 ||
			earlier.isAttested() && !earlier.isOlderThan(l.applied) || p.flaw(p.policy, earlier.applied, "") != nil {
			continue
		}
		if again, err := p.approvesAgain(ctx, e, earlier, l); err != nil {
			return "", err
		} else if !again {
			continue
		}
		if among, err := p.usedOnlyAmong(ctx, earlier, edits); among || err != nil {
			return earlier.ID, err
		}
	}
	return "", nil
}

// usedOnlyAmong reports whether a receipt has been used, and by none but the given
// edits. If another has used it, it cannot account for one of these as well.
func (p *past) usedOnlyAmong(ctx context.Context, l link, edits []edit) (bool, error) {
	own, err := p.editsSince(ctx, l)
	if err != nil {
		return false, err
	}
	arrivals, err := p.arrivals(ctx, l, own)
	return len(arrivals) > 0 && !slices.ContainsFunc(arrivals, func(a arrival) bool {
		return !slices.ContainsFunc(edits, func(e edit) bool { return e.commit.ID == a.commit.ID })
	}), err
}

// approvesAgain reports whether an earlier receipt brings l's change in too, and a
// receipt from the time between them takes it back.
func (p *past) approvesAgain(ctx context.Context, e edit, earlier, l link) (bool, error) {
	if f, err := p.footprintIfThere(earlier); f == nil {
		return false, err
	}
	if related, err := p.mayInclude(earlier, l); !related && earlier.Before.Exists() {
		return false, err
	}
	if was, is, err := p.effectsAround(ctx, earlier.before(), earlier.after(), l); err != nil || was == contained || is != contained {
		return false, err
	}
	// Times are in whole seconds. Within one, an edit on top of l's HEAD came after l.
	onTop, err := p.anyStart(l, func(start artifact.ObjectID) (bool, error) { return p.isAncestor(start, e.commit.ID) })
	if err != nil {
		return false, err
	}
	undo, err := p.footprint(l.after(), l.before())
	if err != nil {
		return false, err
	}
	for _, between := range p.trail(e.Path).links {
		if earlier.compareTimes(between.applied) > 0 || between.compareTimes(l.applied) > 0 || onTop && !between.isOlderThan(l.applied) ||
			p.flaw(p.policy, between.applied, "") != nil {
			continue
		}
		if f, err := p.footprintIfThere(between); err != nil {
			return false, err
		} else if f.shared(undo) == 0 {
			continue
		}
		was, wasErr := p.effectOn(ctx, between.before(), l)
		is, isErr := p.effectOn(ctx, between.after(), l)
		if err := cmp.Or(wasErr, isErr); err != nil || was != applies && is == applies {
			return err == nil, err
		}
	}
	return false, nil
}

func (p *past) anyStart(l link, holds func(start artifact.ObjectID) (bool, error)) (bool, error) {
	for _, start := range l.startingPoints() {
		if found, err := holds(start); found || err != nil {
			return found, err
		}
	}
	return false, nil
}
