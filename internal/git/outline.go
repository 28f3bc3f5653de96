package git

import (
	"bytes"
	"context"
	"strings"

	"github.com/neutron/neutron/artifact"
)

// smallCaches keeps a walk over a long history from holding much of it in memory.
var smallCaches = []string{"core.deltaBaseCacheLimit=8m", "core.packedGitLimit=32m", "core.packedGitWindowSize=8m"}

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
