package verify

import (
	"cmp"
	"context"
	"slices"

	"github.com/neutron/neutron/artifact"
)

// An edit that introduces a receipt's change spends the receipt, with two exceptions: a
// merge inherited the change, or the edit used an earlier receipt for the same change.

// isInherited reports whether a merge got l's change from another parent, which gained it
// after their merge base. That parent's history then has an edit of its own, unless it had
// the change before l was made.
func (h *baseHistory) isInherited(ctx context.Context, e edit, l link, was effect) (bool, error) {
	for _, other := range e.commit.Parents {
		if there, err := h.effectIn(ctx, other, l); err != nil {
			return false, err
		} else if other == e.parent || there != contained {
			continue
		}
		bases, err := h.repo.MergeBases(e.parent, other)
		if err != nil {
			return false, err
		}
		unchanged := len(bases) > 0
		for _, base := range bases {
			there, err := h.effectIn(ctx, base, l)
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

// earlierReceiptUsedBy returns an earlier receipt that accounts for edit e: its change was
// reverted, and l approved it again. If both were open at once, e spends both. A receipt
// accounts for one edit only, and so do two with no revert between them, such as an
// approval and an attestation that includes it. counted are those that have done so.
func (h *baseHistory) earlierReceiptUsedBy(ctx context.Context, e edit, l link, edits []edit, counted []link) (*link, error) {
	links := h.linksAt(e.Path)
	if err := links.readAll(); err != nil {
		return nil, err
	}
	for _, earlier := range links.loaded {
		// An attestation that is not older may cover commits that have l's change.
		if earlier.ID == l.ID || earlier.compareTimes(l.records) > 0 ||
			earlier.isAttested() && !earlier.isOlderThan(l.records) || h.validate(h.policy, earlier.records, "") != nil {
			continue
		}
		again, err := h.isReapproval(ctx, e, earlier, l)
		for _, other := range counted {
			if again = again && other.ID != earlier.ID; again && err == nil {
				again, err = h.isRevertedBetween(ctx, e.Path, l, other, earlier, false)
			}
		}
		if again && err == nil {
			again, err = h.isSpentOnlyBy(ctx, earlier, edits)
		}
		if again || err != nil {
			return &earlier, err
		}
	}
	return nil, nil
}

// isSpentOnlyBy reports whether l is spent, and only by the given edits. If another edit
// has spent it, it cannot account for one of these as well.
func (h *baseHistory) isSpentOnlyBy(ctx context.Context, l link, edits []edit) (bool, error) {
	own, err := h.editsSince(ctx, l)
	if err != nil {
		return false, err
	}
	introduced, err := h.introductions(ctx, l, own)
	return len(introduced) > 0 && !slices.ContainsFunc(introduced, func(a introduction) bool {
		return !slices.ContainsFunc(edits, func(e edit) bool { return e.commit.ID == a.commit.ID })
	}), err
}

// isReapproval reports whether an earlier receipt also introduces l's change, and a receipt
// dated between the two reverts it.
func (h *baseHistory) isReapproval(ctx context.Context, e edit, earlier, l link) (bool, error) {
	if f, err := h.pairDiffIfPresent(earlier); f == nil {
		return false, err
	}
	if related, err := h.mayInclude(earlier, l); !related && earlier.Before.Exists() {
		return false, err
	}
	if was, is, err := h.effectsAround(ctx, earlier.before(), earlier.after(), l); err != nil || was == contained || is != contained {
		return false, err
	}
	// If l applies where the edit began and the earlier receipt does not, the edit is l's.
	own, ownErr := h.effectOn(ctx, e.Before, l)
	other, otherErr := h.effectOn(ctx, e.Before, earlier)
	if err := cmp.Or(ownErr, otherErr); err != nil || own == applies && other == conflicts {
		return false, err
	}
	// Times are in whole seconds. In a tie, an edit that descends from l's start came after l.
	onTop, err := h.anyStart(l, func(start artifact.ObjectID) (bool, error) { return h.isAncestor(start, e.commit.ID) })
	if err != nil {
		return false, err
	}
	return h.isRevertedBetween(ctx, e.Path, l, earlier, l, onTop)
}

// isRevertedBetween reports whether a receipt dated between a and b reverts l's change.
// If strict, it must be older than the later of the two, and not merely no newer.
func (h *baseHistory) isRevertedBetween(ctx context.Context, path artifact.Path, l, a, b link, strict bool) (bool, error) {
	if a.compareTimes(b.records) > 0 {
		a, b = b, a
	}
	undo, err := h.diffPairs(l.after(), l.before())
	if err != nil {
		return false, err
	}
	for _, between := range h.linksAt(path).loaded {
		if a.compareTimes(between.records) > 0 || between.compareTimes(b.records) > 0 || strict && !between.isOlderThan(b.records) ||
			h.validate(h.policy, between.records, "") != nil {
			continue
		}
		if f, err := h.pairDiffIfPresent(between); err != nil {
			return false, err
		} else if f.shared(undo) == 0 {
			continue
		}
		was, wasErr := h.effectOn(ctx, between.before(), l)
		is, isErr := h.effectOn(ctx, between.after(), l)
		if err := cmp.Or(wasErr, isErr); err != nil || was != applies && is == applies {
			return err == nil, err
		}
	}
	return false, nil
}

func (h *baseHistory) anyStart(l link, holds func(start artifact.ObjectID) (bool, error)) (bool, error) {
	for _, start := range l.startCommits() {
		if found, err := holds(start); found || err != nil {
			return found, err
		}
	}
	return false, nil
}
