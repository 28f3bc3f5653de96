package verify

import (
	"context"
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// An attestation often covers changes that have receipts of their own. Then a
// commit should be charged to the receipt that fits it, and using the
// attestation must spend the others too.

func (a *applied) recordedAt() time.Time {
	if len(a.history.Receipts) == 0 {
		return time.Time{}
	}
	return a.history.Receipts[0].Time
}

// absorbedBy returns the later attested changes that take l's along.
func (r *ledger) absorbedBy(ctx context.Context, l link) ([]link, error) {
	trail := r.trail(l.Path)
	if err := trail.readBackTo(l.recordedAt()); err != nil {
		return nil, err
	}
	var absorbing []link
	for _, other := range trail.attested {
		if other.ID == l.ID || other.recordedAt().Before(l.recordedAt()) || !r.follows(other, l) {
			continue
		}
		if absorbs, err := r.absorbs(ctx, other, l); err != nil {
			return nil, err
		} else if absorbs {
			absorbing = append(absorbing, other)
		}
	}
	return absorbing, nil
}

// follows reports whether an attestation came after l. Times are in whole
// seconds, so within one the commits decide.
func (r *ledger) follows(attested, l link) bool {
	switch {
	case attested.recordedAt().After(l.recordedAt()):
		return true
	case l.Bind == artifact.BindCommits:
		return r.reaches(attested.Head, l.Head)
	}
	return !slices.ContainsFunc(l.startingPoints(), func(start artifact.ObjectID) bool { return r.reaches(start, attested.Head) })
}

// absorbs reports whether l's change could still be made before the attested
// one and not after it: that has it already, or has rewritten the same lines.
func (r *ledger) absorbs(ctx context.Context, attested, l link) (bool, error) {
	before, after := git.EntryOf(attested.Before), git.EntryOf(attested.After)
	merged, err := r.merge(ctx, before, []link{l})
	if err != nil || merged == before {
		return false, ignoreUnusable(err)
	}
	merged, err = r.merge(ctx, after, []link{l})
	return isUnusable(err) || merged == after, ignoreUnusable(err)
}

// explainBest is explain that passes over a wider receipt, of which the range has
// only a part, where another will do.
func (w *walk) explainBest(ctx context.Context, delta git.Delta, when time.Time, usable vetter) (explanation, error) {
	only := func(wanted func(link) bool) vetter {
		return func(l link) error {
			if !wanted(l) {
				return unusable{}
			}
			return usable(l)
		}
	}
	if links, err := w.ledger.exactly(delta, only(w.hasAllOf)); !isUnusable(err) {
		return explanation{links: links}, err
	}
	if found, err := w.ledger.explain(ctx, delta, when, only(func(l link) bool { return l.Bind != artifact.BindCommits })); !isUnusable(err) {
		return found, err
	}
	return w.ledger.explain(ctx, delta, when, usable)
}

// hasAllOf reports whether the range's commits produce every result of l's artifact.
func (w *walk) hasAllOf(l link) bool {
	all, known := w.complete[l.ID]
	if !known {
		all = !slices.ContainsFunc(l.Changes, func(c artifact.Change) bool { return !w.produces(c) })
		w.complete[l.ID] = all
	}
	return all
}

// produces reports whether a commit of the range has a change's result.
func (w *walk) produces(c artifact.Change) bool {
	return w.results[git.File{Path: c.Path, Entry: git.EntryOf(c.After)}]
}
