package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
)

// smallCaches keeps a walk over a long history from holding much of it in memory.
var smallCaches = []string{"core.deltaBaseCacheLimit=16m", "core.packedGitLimit=16m", "core.packedGitWindowSize=1m"}

// Outline is a commit as a list shows it.
type Outline struct {
	ID      artifact.ObjectID
	Subject string
	Parents []int // their places in the list; those outside it are left out
}

// OutlineRange lists what Commits does, at a fraction of the cost of ReadRange.
// Each commit follows the whole history of its first parent, then of its second,
// and so on.
func (r *Repo) OutlineRange(ctx context.Context, base, tip artifact.ObjectID) ([]Outline, error) {
	// With --topo-order, git would keep every message in memory.
	args := []string{"rev-list", "--no-commit-header", "--encoding=none", "--format=%H %P%x00%s", string(tip)}
	if base != "" {
		args = append(args, "^"+string(base))
	}
	out, err := r.run(ctx, call{args: append(args, "--"), config: smallCaches})
	if err != nil {
		return nil, err
	}
	type node struct {
		parents, subject string // the parents that are still to be visited
		place            int
	}
	count := bytes.Count(out, []byte("\n"))
	nodes := make(map[string]*node, count)
	for line := range strings.Lines(string(out)) {
		id, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		parents, subject, _ := strings.Cut(rest, "\x00")
		nodes[id] = &node{parents, subject, -1}
	}
	list := make([]Outline, 0, count)
	for stack := []Outline{{ID: tip}}; len(stack) > 0 && len(nodes) > 0; {
		top := &stack[len(stack)-1]
		at := nodes[string(top.ID)]
		next, rest, _ := strings.Cut(at.parents, " ")
		switch parent := nodes[next]; {
		case next == "":
			top.Subject, at.place = at.subject, len(list)
			list, stack = append(list, *top), stack[:len(stack)-1]
		case parent == nil:
			at.parents = rest
		case parent.place >= 0:
			top.Parents, at.parents = append(top.Parents, parent.place), rest
		default:
			stack = append(stack, Outline{ID: artifact.ObjectID(next)})
		}
	}
	return list, nil
}

// Graph walks history without a process, and remembers the commits that it has
// read. It is not safe for concurrent use.
type Graph struct {
	repo    *Repo
	commits map[artifact.ObjectID]*Commit // nil if this repository lacks it
}

// NewGraph returns a Graph that has read nothing yet.
func (r *Repo) NewGraph() *Graph { return &Graph{r, map[artifact.ObjectID]*Commit{}} }

// Add saves reading a commit again.
func (g *Graph) Add(commit Commit) { g.commits[commit.ID] = &commit }

// Commit is ReadCommit.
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
		case commit.committed < found[len(found)-1].committed:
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
		at, _ := slices.BinarySearchFunc(w.queue, commit, func(a, b Commit) int { return cmp.Compare(a.committed, b.committed) })
		w.queue = slices.Insert(w.queue, at, commit)
	case w.visited[id]:
		for _, parent := range commit.Parents {
			if err := w.push(parent, true); err != nil {
				return err
			}
		}
	}
	return nil
}
