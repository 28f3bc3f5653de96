package verify

import (
	"context"
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// A squash can leave a receipt without a commit of its own: an attestation took
// its change along, or a later receipt took the change back. Either way it must
// not lie around for someone to use.

func (a *applied) recordedAt() time.Time {
	if len(a.history.Receipts) == 0 {
		return time.Time{}
	}
	return a.history.Receipts[0].Time
}

// since returns the other links of l's path that were recorded no earlier,
// newest first.
func (r *receipts) since(l link) ([]link, error) {
	var links []link
	err := r.touching(l.Path, func(other link) (bool, error) {
		earlier := other.recordedAt().Before(l.recordedAt())
		if !earlier && other.ID != l.ID {
			links = append(links, other)
		}
		return !earlier, nil
	})
	return links, err
}

// absorbedBy returns the later attested changes that include l's.
func (r *receipts) absorbedBy(ctx context.Context, l link) ([]link, error) {
	later, err := r.since(l)
	var absorbing []link
	for _, other := range later {
		if err != nil || other.Bind != artifact.BindCommits || r.madeOnTopOf(l, other) {
			continue
		}
		// Of two attestations within one second, the later is the one that extends the other.
		if l.Bind == artifact.BindCommits && other.recordedAt().Equal(l.recordedAt()) && !r.reaches(other.Head, l.Head) {
			continue
		}
		var before, after bool
		if after, err = r.contains(ctx, git.EntryOf(other.After), l); after {
			before, err = r.contains(ctx, git.EntryOf(other.Before), l)
		}
		// A further edit to the same lines hides l from a merge, but not from the commits.
		if after && !before || r.passesThrough(other, l) {
			absorbing = append(absorbing, other)
		}
	}
	return absorbing, err
}

// madeOnTopOf reports whether l was applied on a commit that has the attested ones.
func (r *receipts) madeOnTopOf(l, attested link) bool {
	return slices.ContainsFunc(l.startingPoints(), func(start artifact.ObjectID) bool { return r.reaches(start, attested.Head) })
}

// passesThrough reports whether a commit of the attested range holds l's result,
// as far as this clone has those commits.
func (r *receipts) passesThrough(attested, l link) bool {
	repo := r.snap.Store().Git()
	commits, err := repo.Commits(context.Background(), attested.Base, attested.Head, l.Path)
	return err == nil && slices.ContainsFunc(commits, func(id artifact.ObjectID) bool {
		commit, err := repo.ReadCommit(id)
		if err != nil {
			return false
		}
		entry, err := repo.FileAt(commit.Tree, l.Path)
		return err == nil && entry == git.EntryOf(l.After)
	})
}

// reaches reports whether old is tip or lies in its history. A commit that is
// unknown here reaches nothing.
func (r *receipts) reaches(tip, old artifact.ObjectID) bool {
	pair := [2]artifact.ObjectID{tip, old}
	contained, known := r.ancestry[pair]
	if repo := r.snap.Store().Git(); !known {
		if _, err := repo.ReadCommit(tip); err == nil && tip != "" {
			contained, _ = repo.IsAncestor(old, tip)
		}
		r.ancestry[pair] = contained
	}
	return contained
}

// takenBack returns the receipt that has since reversed l, if commit i brings
// l's change to the end of the range without it.
func (w *walk) takenBack(ctx context.Context, i int, l link) (artifact.ID, error) {
	later, err := w.ledger.since(l)
	if err != nil {
		return "", err
	}
	for _, other := range later {
		reverses := other.Before == l.After && other.After == l.Before && other.Bind != artifact.BindCommits
		if !reverses || w.ledger.flaw(w.judgedBy[i], other.applied) != nil || !w.follows(other, l) {
			continue
		}
		onTop := slices.ContainsFunc(other.startingPoints(), func(start artifact.ObjectID) bool { return w.ledger.reaches(start, w.commits[i].ID) })
		if users, err := w.users(ctx, other); onTop || len(users) > 0 || err != nil {
			return "", err
		}
		if stands, err := w.holds(ctx, w.commits[len(w.commits)-1].ID, l); stands || err != nil {
			return other.ID, err
		}
	}
	return "", nil
}

// follows tells which of two receipts came second, though times are in whole seconds.
func (w *walk) follows(second, first link) bool {
	if second.Undoes == first.ID || second.recordedAt().After(first.recordedAt()) {
		return true
	}
	a, b := first.startingPoints()[0], second.startingPoints()[0]
	return first.Undoes != second.ID && a != b && w.ledger.reaches(b, a)
}
