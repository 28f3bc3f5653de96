package verify

import (
	"context"
	"slices"

	"github.com/neutron/neutron/artifact"
)

// hiddenUser returns a commit in which l may have landed without showing, because
// a later receipt that landed with it overwrote its change.
func (p *past) hiddenUser(ctx context.Context, l link) (user, error) {
	edits, err := p.editsSince(ctx, l)
	if err != nil || len(edits) == 0 && l.Before.Exists() { // a new file may have been renamed at once
		return user{}, err
	}
	paths := []artifact.Path{l.Path}
	for _, e := range edits {
		if !slices.Contains(paths, e.Path) {
			paths = append(paths, e.Path)
		}
	}
	since := l.recordedFrom().Add(-clockSkew)
	for _, path := range paths {
		if err := p.trail(path).readBackTo(since); err != nil {
			return user{}, err
		}
		for _, later := range p.trail(path).links {
			isLater := !later.isOlderThan(l.applied) || later.before() == l.after() && later.isSince(since)
			if later.ID == l.ID || !isLater || len(edits) == 0 && later.After.Exists() {
				continue
			}
			if found, err := p.overwriter(ctx, l, later); found.commit != "" || err != nil {
				return found, err
			}
		}
	}
	return user{}, nil
}

// overwriter returns the commit that used a later receipt, if l may have landed under it.
func (p *past) overwriter(ctx context.Context, l, later link) (user, error) {
	buildsOn, covers, err := p.relate(ctx, l, later)
	if err != nil || !buildsOn && !covers {
		return user{}, err
	}
	found, err := p.spentBy(ctx, later)
	if err == nil && found.commit == "" && !later.After.Exists() {
		found, err = p.userOfNewName(ctx, later)
	}
	// If the later change applied as it was, then what it builds on was there to be seen.
	if err != nil || found.commit == "" || buildsOn && !found.indirect {
		return user{}, err
	}
	if state, err := p.effectIn(ctx, found.commit, l); err != nil || state == applies && l.Before.Exists() {
		return user{}, err
	}
	for _, start := range l.startingPoints() {
		if existed, err := p.isAncestor(found.commit, start); !existed {
			return user{commit: found.commit, unsure: true, indirect: true}, err
		}
	}
	return user{}, nil
}

// relate says whether a later change to l's lines starts from l's result, or is an
// attestation whose commits may include l.
func (p *past) relate(ctx context.Context, l, later link) (buildsOn, covers bool, err error) {
	change, err := p.footprintIfThere(l)
	if err != nil {
		return false, false, err
	}
	other, err := p.footprintIfThere(later)
	if err != nil || change == nil || other == nil {
		return later.before() == l.after(), false, err
	}
	if !other.meets(change) && l.isEdit() {
		return false, false, nil
	}
	was, is, err := p.effectsAround(ctx, later.before(), later.after(), l)
	// An edit includes no deletion, nor a rename.
	return was == contained, later.isAttested() && was == applies && is == conflicts && l.After.Exists(), err
}

// userOfNewName returns the commit that used the other half of a rename.
func (p *past) userOfNewName(ctx context.Context, deletion link) (user, error) {
	renames, err := p.renamesOf(deletion.applied)
	if err != nil || renames[deletion.Path] == "" {
		return user{}, err
	}
	creation, _ := deletion.linkTo(renames[deletion.Path])
	found, err := p.spentBy(ctx, creation)
	found.indirect = true
	return found, err
}
