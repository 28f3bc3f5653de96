package verify

import (
	"slices"

	"github.com/neutron/neutron/artifact"
)

// madeOnTopOf reports whether commit n was there already when a was made.
func (w *walk) madeOnTopOf(n *node, a *applied) bool {
	return !slices.ContainsFunc(a.startingPoints(), func(start artifact.ObjectID) bool {
		return w.byID[start] == nil || n.ID == "" || !w.descends(w.byID[start], n)
	})
}

// descends reports whether old is tip or lies in its history.
func (w *walk) descends(tip, old *node) bool {
	if tip.at <= old.at {
		return tip == old
	}
	return w.descendants(tip.at, old)[tip.at-old.at]
}

// descendants says, for each commit from old's place to last, whether old is in its history.
func (w *walk) descendants(last int, old *node) []bool {
	reached := make([]bool, last+1-old.at)
	reached[0] = true
	for i := range reached {
		for _, child := range w.nodes[old.at+i].children {
			if reached[i] && child.at <= last {
				reached[child.at-old.at] = true
			}
		}
	}
	return reached
}

// reaches is descends for any two commits.
func (w *walk) reaches(tip, old artifact.ObjectID) (bool, error) {
	switch tipNode, oldNode := w.byID[tip], w.byID[old]; {
	case oldNode != nil:
		return tipNode != nil && w.descends(tipNode, oldNode), nil
	case old == w.base && (tipNode != nil || tip == old):
		return w.past.windows.containsBase(tip), nil
	}
	return w.isAncestor(old, tip)
}

// hasInHistory is reaches for a commit that may not have been made yet, and an
// older one of the range or of the base's history.
func (w *walk) hasInHistory(n *node, old artifact.ObjectID) (bool, error) {
	switch {
	case n.ID == old:
		return true, nil
	case w.byID[old] == nil && slices.ContainsFunc(n.Parents, w.past.windows.containsBase):
		return true, nil
	}
	return w.reaches(n.ID, old)
}

// isAncestor reports whether old is tip or lies in its history. A commit that is
// not in this clone is neither an ancestor nor has one.
func (r *ledger) isAncestor(old, tip artifact.ObjectID) (bool, error) {
	pair := [2]artifact.ObjectID{old, tip}
	if found, known := r.ancestry[pair]; known {
		return found, nil
	}
	for _, id := range pair {
		if has, err := r.graph.Has(id); !has {
			return false, err
		}
	}
	found, err := r.graph.IsAncestor(old, tip)
	if err == nil {
		r.ancestry[pair] = found
	}
	return found, err
}

// between is exclusive for a from that is in to's history, and otherwise returns none.
func (w *walk) between(from artifact.ObjectID, to *node) ([]*node, error) {
	members, err := w.exclusive(from, to)
	if from != "" && !buildsOn(members, from) {
		return nil, err
	}
	return members, err
}

func buildsOn(commits []*node, id artifact.ObjectID) bool {
	return slices.ContainsFunc(commits, func(n *node) bool { return slices.Contains(n.Parents, id) })
}

// exclusive returns the commits of from..to, parents first. It returns none unless
// they are all in the range.
func (w *walk) exclusive(from artifact.ObjectID, to *node) ([]*node, error) {
	const inside, hidden = 1, 2
	states, pending, top := map[*node]int{to: inside}, 1, to.at
	if start := w.byID[from]; start == to {
		return nil, nil
	} else if start != nil {
		states[start], top = hidden, max(top, start.at)
	}
	var members []*node
	var outside []artifact.ObjectID
	for at := top; pending > 0; at-- {
		n := w.nodes[at]
		if states[n] == inside {
			members, pending = append(members, n), pending-1
		}
		for _, id := range n.Parents {
			switch parent := w.byID[id]; {
			case parent == nil && states[n] == inside && id != from:
				outside = append(outside, id)
			case parent == nil || states[parent] >= states[n]:
			case states[n] == inside:
				states[parent], pending = inside, pending+1
			case states[parent] == inside:
				states[parent], pending = hidden, pending-1
			default:
				states[parent] = hidden
			}
		}
	}
	for _, id := range outside {
		if has, err := w.reaches(from, id); !has {
			return nil, err
		}
	}
	slices.Reverse(members)
	return members, nil
}
