package verify

import (
	"slices"

	"github.com/neutron/neutron/artifact"
)

// predates reports whether commit n is in the history of every start commit of a, and so
// cannot have used it.
func (w *walk) predates(n *node, a *records) bool {
	return !slices.ContainsFunc(a.startCommits(), func(start artifact.ObjectID) bool {
		return w.byID[start] == nil || n.ID == "" || !w.containsNode(w.byID[start], n)
	})
}

// containsNode reports whether old is tip or an ancestor of it.
func (w *walk) containsNode(tip, old *node) bool {
	if tip.index <= old.index {
		return tip == old
	}
	return w.descendants(tip.index, old)[tip.index-old.index]
}

// descendants reports, for each index from old's to last, whether that commit contains old.
func (w *walk) descendants(last int, old *node) []bool {
	reached := make([]bool, last+1-old.index)
	reached[0] = true
	for i := range reached {
		for _, child := range w.nodes[old.index+i].children {
			if reached[i] && child.index <= last {
				reached[child.index-old.index] = true
			}
		}
	}
	return reached
}

// contains is containsNode for commits that need not be in the range.
func (w *walk) contains(tip, old artifact.ObjectID) (bool, error) {
	switch tipNode, oldNode := w.byID[tip], w.byID[old]; {
	case oldNode != nil:
		return tipNode != nil && w.containsNode(tipNode, oldNode), nil
	case old == w.base && (tipNode != nil || tip == old):
		return w.baseHistory.log.containsBase(tip), nil
	}
	return w.isAncestor(old, tip)
}

// hasInHistory reports whether n, which may be the commit that is about to be made,
// contains old. old must be in the range or in the base's history.
func (w *walk) hasInHistory(n *node, old artifact.ObjectID) (bool, error) {
	switch {
	case n.ID == old:
		return true, nil
	case w.byID[old] == nil && slices.ContainsFunc(n.Parents, w.baseHistory.log.containsBase):
		return true, nil
	}
	return w.contains(n.ID, old)
}

// isAncestor reports whether old is tip or an ancestor of it. The answer is false if either
// commit is missing from this clone.
func (r *storeReader) isAncestor(old, tip artifact.ObjectID) (bool, error) {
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

// revListFromAncestor is revList, but returns nothing unless from is an ancestor of to.
func (w *walk) revListFromAncestor(from artifact.ObjectID, to *node) ([]*node, error) {
	commits, err := w.revList(from, to)
	if from != "" && !buildsOn(commits, from) {
		return nil, err
	}
	return commits, err
}

func buildsOn(commits []*node, id artifact.ObjectID) bool {
	return slices.ContainsFunc(commits, func(n *node) bool { return slices.Contains(n.Parents, id) })
}

// revList returns the commits of from..to, parents first. It returns nothing if any of them
// is outside the range.
func (w *walk) revList(from artifact.ObjectID, to *node) ([]*node, error) {
	const inside, hidden = 1, 2
	states, pending, top := map[*node]int{to: inside}, 1, to.index
	if start := w.byID[from]; start == to {
		return nil, nil
	} else if start != nil {
		states[start], top = hidden, max(top, start.index)
	}
	var commits []*node
	var outside []artifact.ObjectID
	for at := top; pending > 0; at-- {
		n := w.nodes[at]
		if states[n] == inside {
			commits, pending = append(commits, n), pending-1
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
		if has, err := w.contains(from, id); !has {
			return nil, err
		}
	}
	slices.Reverse(commits)
	return commits, nil
}
