package git

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
)

// Graph walks history without a process, and remembers the commits that it has
// read. It is not safe for concurrent use.
type Graph struct {
	repo    *Repo
	commits map[artifact.ObjectID]*Commit // nil if this repository lacks it
}

// NewGraph returns a Graph that has read nothing yet.
func (r *Repo) NewGraph() *Graph { return &Graph{r, map[artifact.ObjectID]*Commit{}} }

// Add caches a commit that the caller has read already.
func (g *Graph) Add(commit Commit) { g.commits[commit.ID] = &commit }

// Commit is ReadCommit with a cache.
func (g *Graph) Commit(id artifact.ObjectID) (Commit, error) {
	known, asked := g.commits[id]
	if known != nil {
		return *known, nil
	} else if asked {
		return Commit{}, fmt.Errorf("%w %s", ErrMissing, id)
	}
	commit, err := g.repo.ReadCommit(id)
	if err == nil {
		g.commits[id] = &commit
	} else if errors.Is(err, ErrMissing) {
		g.commits[id] = nil
	}
	return commit, err
}

// Has reports whether the repository has a commit.
func (g *Graph) Has(id artifact.ObjectID) (bool, error) {
	_, err := g.Commit(id)
	if errors.Is(err, ErrMissing) {
		return false, nil
	}
	return err == nil && id != "", err
}

// Since lists the history of tip that is not in the history of old, the oldest
// date first. Like git rev-list, it goes by dates to know when to stop: wrong
// ones can add commits of old's history to the list, and never take one away.
func (g *Graph) Since(old, tip artifact.ObjectID) ([]Commit, error) {
	w := &sinceWalk{graph: g, hidden: map[artifact.ObjectID]bool{}, visited: map[artifact.ObjectID]bool{}}
	if err := cmp.Or(w.push(old, true), w.push(tip, false)); err != nil {
		return nil, err
	}
	var found []Commit
	const slop = 5 // commits to go on for, in case some dates are out of order
	for spare := slop; len(w.queue) > 0 && spare > 0; {
		commit := w.queue[len(w.queue)-1]
		w.queue, w.visited[commit.ID] = w.queue[:len(w.queue)-1], true
		if !w.hidden[commit.ID] {
			found = append(found, commit)
		}
		for _, parent := range commit.Parents {
			if err := w.push(parent, w.hidden[commit.ID]); err != nil {
				return nil, err
			}
		}
		for len(found) > 0 && w.hidden[found[len(found)-1].ID] {
			found = found[:len(found)-1]
		}
		switch {
		case slices.ContainsFunc(w.queue, func(c Commit) bool { return !w.hidden[c.ID] }):
			spare = slop
		case len(found) == 0:
			spare = 0
		case commit.Committed < found[len(found)-1].Committed:
			spare--
		}
	}
	for _, id := range w.missing {
		if !w.hidden[id] {
			return nil, fmt.Errorf("%w %s", ErrMissing, id)
		}
	}
	slices.Reverse(found)
	return slices.DeleteFunc(found, func(c Commit) bool { return w.hidden[c.ID] }), nil
}

type sinceWalk struct {
	graph   *Graph
	queue   []Commit                   // by date, the newest last
	hidden  map[artifact.ObjectID]bool // for each commit met, whether it is in old's history
	visited map[artifact.ObjectID]bool
	missing []artifact.ObjectID
}

func (w *sinceWalk) push(id artifact.ObjectID, hide bool) error {
	hidden, met := w.hidden[id]
	if met && (hidden || !hide) {
		return nil
	}
	w.hidden[id] = hide
	commit, err := w.graph.Commit(id)
	switch {
	case errors.Is(err, ErrMissing):
		w.missing = append(w.missing, id)
	case err != nil:
		return err
	case !met:
		w.queue = insertByDate(w.queue, commit)
	case w.visited[id]:
		for _, parent := range commit.Parents {
			if err := w.push(parent, true); err != nil {
				return err
			}
		}
	}
	return nil
}

// insertByDate keeps a queue in order, with the newest commit last.
func insertByDate(queue []Commit, commit Commit) []Commit {
	at, _ := slices.BinarySearchFunc(queue, commit, func(a, b Commit) int { return cmp.Compare(a.Committed, b.Committed) })
	return slices.Insert(queue, at, commit)
}

// IsAncestor is Repo.IsAncestor. It asks git only if the commits are far apart.
func (g *Graph) IsAncestor(old, tip artifact.ObjectID) (bool, error) {
	const maxVisits = 300 // about what a process costs
	const fromOld, fromTip = 1, 2
	reached := map[artifact.ObjectID]int{}
	var queue []Commit
	reach := func(from int, ids ...artifact.ObjectID) error {
		for _, id := range ids {
			if reached[id]|from == reached[id] {
				continue
			}
			commit, err := g.Commit(id)
			if err != nil {
				return err
			}
			reached[id], queue = reached[id]|from, insertByDate(queue, commit)
		}
		return nil
	}
	err := cmp.Or(reach(fromOld, old), reach(fromTip, tip))
	for visits := 0; err == nil && visits < maxVisits; visits++ {
		// An ancestor of old cannot lead to old, so wrong dates cannot change the answer.
		if reached[old]&fromTip != 0 || !slices.ContainsFunc(queue, func(c Commit) bool { return reached[c.ID] == fromTip }) {
			return reached[old]&fromTip != 0, nil
		}
		commit := queue[len(queue)-1]
		queue = queue[:len(queue)-1]
		err = reach(reached[commit.ID], commit.Parents...)
	}
	if err != nil && !errors.Is(err, ErrMissing) {
		return false, err
	}
	return g.repo.IsAncestor(old, tip)
}
