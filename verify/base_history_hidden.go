package verify

import (
	"context"
	"slices"

	"github.com/neutron/neutron/artifact"
)

// hiddenSpender returns a commit in which l may have landed without showing, because
// a later receipt that landed with it overwrote its change.
func (h *baseHistory) hiddenSpender(ctx context.Context, l link) (spender, error) {
	edits, err := h.editsSince(ctx, l)
	if err != nil || len(edits) == 0 && l.Before.Exists() { // a new file may have been renamed at once
		return spender{}, err
	}
	paths := []artifact.Path{l.Path}
	for _, e := range edits {
		if !slices.Contains(paths, e.Path) {
			paths = append(paths, e.Path)
		}
	}
	since := l.firstReceiptTime().Add(-clockSkew)
	for _, path := range paths {
		if err := h.linksAt(path).readBackTo(since); err != nil {
			return spender{}, err
		}
		for _, later := range h.linksAt(path).loaded {
			isLater := !later.isOlderThan(l.records) || later.before() == l.after() && later.isSince(since)
			if later.ID == l.ID || !isLater || len(edits) == 0 && later.After.Exists() {
				continue
			}
			if found, err := h.spenderOfOverwrite(ctx, l, later); found.commit != "" || err != nil {
				return found, err
			}
		}
	}
	return spender{}, nil
}

// spenderOfOverwrite returns the commit that used a later receipt, if l may have landed under it.
func (h *baseHistory) spenderOfOverwrite(ctx context.Context, l, later link) (spender, error) {
	buildsOn, covers, err := h.compareWithLater(ctx, l, later)
	if err != nil || !buildsOn && !covers {
		return spender{}, err
	}
	found, err := h.spentBy(ctx, later)
	if err == nil && found.commit == "" && !later.After.Exists() {
		found, err = h.spenderOfNewName(ctx, later)
	}
	// If the later change applied as it was, then what it builds on was there to be seen.
	if err != nil || found.commit == "" || buildsOn && !found.indirect {
		return spender{}, err
	}
	if state, err := h.effectIn(ctx, found.commit, l); err != nil || state == applies && l.Before.Exists() {
		return spender{}, err
	}
	for _, start := range l.startCommits() {
		if existed, err := h.isAncestor(found.commit, start); !existed {
			return spender{commit: found.commit, assumed: true, indirect: true}, err
		}
	}
	return spender{}, nil
}

// compareWithLater says whether a later change to l's lines starts from l's result, or is an
// attestation whose commits may include l.
func (h *baseHistory) compareWithLater(ctx context.Context, l, later link) (buildsOn, covers bool, err error) {
	change, err := h.pairDiffIfPresent(l)
	if err != nil {
		return false, false, err
	}
	other, err := h.pairDiffIfPresent(later)
	if err != nil || change == nil || other == nil {
		return later.before() == l.after(), false, err
	}
	if !other.overlaps(change) && l.isEdit() {
		return false, false, nil
	}
	was, is, err := h.effectsAround(ctx, later.before(), later.after(), l)
	// An edit includes no deletion, nor a rename.
	return was == contained, later.isAttested() && was == applies && is == conflicts && l.After.Exists(), err
}

// spenderOfNewName returns the commit that used the other half of a rename.
func (h *baseHistory) spenderOfNewName(ctx context.Context, deletion link) (spender, error) {
	renames, err := h.renamesOf(deletion.records)
	if err != nil || renames[deletion.Path] == "" {
		return spender{}, err
	}
	creation, _ := deletion.linkTo(renames[deletion.Path])
	found, err := h.spentBy(ctx, creation)
	found.indirect = true
	return found, err
}
