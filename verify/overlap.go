package verify

import (
	"cmp"
	"context"
	"errors"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// An attestation often covers changes that have receipts of their own. Then a
// commit should be charged to the receipt that fits it, and using the
// attestation must spend the others too.

// coveredBy returns an attested change's user if it came after l, and takes it along:
// l could be made before it and not after it. Otherwise it returns no user.
func (w *walk) coveredBy(ctx context.Context, attested usedLink, l link) (user, error) {
	if attested.ID == l.ID || attested.isOlderThan(l.applied) {
		return user{}, nil
	}
	if related, err := w.mayInclude(attested.link, l); !related {
		return user{}, err
	}
	was, wasErr := w.effectOn(ctx, attested.before(), l)
	is, isErr := w.effectOn(ctx, attested.after(), l)
	if err := errors.Join(wasErr, isErr); err != nil && !errors.Is(err, git.ErrMissing) {
		return user{}, err
	} else if err == nil && (was != applies || is == applies || is == noFile) {
		return user{}, nil
	}
	if later, err := w.follows(attested.link, l); !later {
		return user{}, err
	}
	return user{commit: attested.by.ID, unsure: is != contained}, nil
}

// mayInclude rules out, without a merge, a change that has nothing in common with l's.
func (r *ledger) mayInclude(wider, l link) (bool, error) {
	if !l.After.Exists() && wider.After.Exists() { // an edit includes no deletion, nor a rename
		return false, nil
	}
	outer, outerErr := r.footprintIfThere(wider)
	inner, innerErr := r.footprintIfThere(l)
	err := cmp.Or(outerErr, innerErr)
	return err == nil && (outer == nil || len(inner) == 0 || outer.shared(inner) > 0), err
}

// follows reports whether an attestation came after l. Times are in whole
// seconds, so within one the commits decide.
func (w *walk) follows(attested, l link) (bool, error) {
	if l.isOlderThan(attested.applied) {
		return true, nil
	}
	for _, start := range l.startingPoints() {
		if onTop, err := w.reaches(start, attested.Head); !onTop {
			return err == nil, err
		}
	}
	return false, nil
}

// hasAllOf reports whether the range's commits produce every result of l's artifact.
func (w *walk) hasAllOf(l link) bool {
	all, known := w.complete[l.ID]
	if !known {
		all = true
		for _, change := range l.Changes {
			all = all && w.produces(change)
		}
		w.complete[l.ID] = all
	}
	return all
}

// produces reports whether a commit of the range has a change's result.
func (w *walk) produces(c artifact.Change) bool {
	return w.results[git.File{Path: c.Path, Entry: git.EntryOf(c.After)}] > 0
}
