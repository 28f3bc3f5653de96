package verify

import (
	"slices"

	"github.com/neutron/neutron/artifact"
)

// madeOnTopOf reports whether commit i was there already when a was made.
func (w *walk) madeOnTopOf(i int, a *applied) bool {
	return !slices.ContainsFunc(a.startingPoints(), func(start artifact.ObjectID) bool {
		at, inRange := w.position[start]
		return !inRange || start == "" || at < i || !w.reaches(start, w.commits[i].ID)
	})
}

// reaches reports whether old is tip or lies in its history.
func (w *walk) reaches(tip, old artifact.ObjectID) bool {
	tipAt, tipInRange := w.position[tip]
	oldAt, oldInRange := w.position[old]
	switch {
	case oldInRange && (!tipInRange || oldAt > tipAt):
		return false
	case oldInRange && w.linear:
		return true
	case oldInRange:
		return w.descends(tipAt, oldAt)
	case tip == "": // the index
		return slices.ContainsFunc(w.commits[0].Parents, func(parent artifact.ObjectID) bool { return w.ledger.reaches(parent, old) })
	}
	return w.ledger.reaches(tip, old)
}

// descends is reaches for two positions. Any way between them lies in the range.
func (w *walk) descends(tip, old int) bool {
	reached := make([]bool, tip+1-old)
	reached[tip-old] = true
	for at := tip; at > old && !reached[0]; at-- {
		for _, parent := range w.commits[at].Parents {
			if parentAt, inRange := w.position[parent]; inRange && parentAt >= old && reached[at-old] {
				reached[parentAt-old] = true
			}
		}
	}
	return reached[0]
}

// reaches reports whether old is tip or lies in its history. A commit that is
// unknown here reaches nothing.
func (r *ledger) reaches(tip, old artifact.ObjectID) bool {
	pair := [2]artifact.ObjectID{tip, old}
	contained, known := r.ancestry[pair]
	if !known {
		if _, err := r.repo.ReadCommit(tip); err == nil && tip != "" {
			contained, _ = r.repo.IsAncestor(old, tip)
		}
		r.ancestry[pair] = contained
	}
	return contained
}
