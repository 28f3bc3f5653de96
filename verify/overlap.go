package verify

import (
	"context"
	"errors"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// An attestation often covers changes that have receipts of their own. Then a
// commit should be charged to the receipt that fits it, and using the
// attestation must spend the others too.

// covers reports whether an attested change came after l, and takes it along: l
// could be made before it and not after it.
func (w *walk) covers(ctx context.Context, attested, l link) (bool, error) {
	if attested.ID == l.ID || attested.recordedAt().Before(l.recordedAt()) {
		return false, nil
	}
	was, wasErr := w.effectOn(ctx, attested.before(), l)
	is, isErr := w.effectOn(ctx, attested.after(), l)
	if err := errors.Join(wasErr, isErr); err != nil && !errors.Is(err, git.ErrMissing) {
		return false, err
	} else if err == nil && (was != applies || is == applies || is == noFile) {
		return false, nil
	}
	return w.follows(attested, l)
}

// follows reports whether an attestation came after l. Times are in whole
// seconds, so within one the commits decide.
func (w *walk) follows(attested, l link) (bool, error) {
	if attested.recordedAt().After(l.recordedAt()) {
		return true, nil
	}
	for _, start := range l.startingPoints() {
		if after, err := w.reaches(start, attested.Head); after || err != nil {
			return false, err
		}
	}
	return true, nil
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
	return w.results[git.File{Path: c.Path, Entry: git.EntryOf(c.After)}]
}
