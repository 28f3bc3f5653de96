package git

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
)

// smallCaches keeps a walk over a long history from holding much of it in memory.
var smallCaches = []string{"core.deltaBaseCacheLimit=8m", "core.packedGitLimit=32m", "core.packedGitWindowSize=8m"}

// smallMemory keeps git from mapping a large pack whole, and from caching much of it.
var smallMemory = []string{"core.packedGitWindowSize=1m", "core.packedGitLimit=24m", "core.deltaBaseCacheLimit=16m"}

// revList returns the call that lists what args select, without the history of base. It is limited to
// the commits that touch paths, if there are any.
func revList(config []string, base artifact.ObjectID, paths []artifact.Path, args ...string) call {
	args = append([]string{"rev-list"}, args...)
	if base != "" {
		args = append(args, "^"+string(base))
	}
	args = append(args, "--")
	for _, path := range paths {
		args = append(args, string(path))
	}
	return call{args: args, config: config}
}

// objectIDs reads a list of ids, without the marks that rev-list gives boundary and missing objects.
func objectIDs(out []byte) []artifact.ObjectID {
	var ids []artifact.ObjectID
	for id := range strings.FieldsSeq(string(out)) {
		ids = append(ids, artifact.ObjectID(strings.TrimLeft(id, "-?")))
	}
	return ids
}

// Commits lists the history of tip that is not in the history of base, parents
// first. With paths, it lists only commits that touch one of them.
func (r *Repo) Commits(ctx context.Context, base, tip artifact.ObjectID, paths ...artifact.Path) ([]artifact.ObjectID, error) {
	if tip == "" || tip == base {
		return nil, nil
	}
	return r.parentsFirst(ctx, base, paths, string(tip))
}

// CommitsOnAnyBranch is Commits for HEAD and every local and remote branch. It
// may list commits that touch none of the paths.
func (r *Repo) CommitsOnAnyBranch(ctx context.Context, base artifact.ObjectID, paths []artifact.Path) ([]artifact.ObjectID, error) {
	const fitOnCommandLine = 100
	if len(paths) > fitOnCommandLine {
		paths = nil
	}
	return r.parentsFirst(ctx, base, paths, "--ignore-missing", "--branches", "--remotes", "HEAD")
}

func (r *Repo) parentsFirst(ctx context.Context, base artifact.ObjectID, paths []artifact.Path, tips ...string) ([]artifact.ObjectID, error) {
	out, err := r.run(ctx, revList(smallCaches, base, paths, append([]string{"--topo-order", "--reverse", "--full-history"}, tips...)...))
	return objectIDs(out), err
}

// Outline is a commit's id, subject and parents.
type Outline struct {
	ID      artifact.ObjectID
	Subject string
	Parents []int // indexes into the list; parents outside it are left out
}

// OutlineRange lists what Commits does, at a fraction of the cost of ReadRange.
// Each commit follows the whole history of its first parent, then of its second,
// and so on.
func (r *Repo) OutlineRange(ctx context.Context, base, tip artifact.ObjectID) ([]Outline, error) {
	// With --topo-order, git would keep every message in memory.
	out, err := r.run(ctx, revList(smallCaches, base, nil, "--no-commit-header", "--encoding=none", "--format=%H %P%x00%s", string(tip)))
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

// CommitsSince lists, newest first, the commits in tip's history that were made
// since a time, and then their parents. It leaves out the history of known, apart
// from those parents. Either limit may be zero. A commit with a wrong date may
// hide those below it.
func (r *Repo) CommitsSince(ctx context.Context, tip, known artifact.ObjectID, since time.Time) ([]artifact.ObjectID, error) {
	args := []string{"--boundary", string(tip)}
	if since.Unix() > 0 {
		args = append(args, fmt.Sprintf("--max-age=%d", since.Unix()))
	}
	out, err := r.run(ctx, revList(smallMemory, known, nil, args...))
	return objectIDs(out), err
}

// BlobsOf lists the blobs in the trees of some commits, among the ids of the
// commits themselves. It fetches nothing in a partial clone, and lists what is
// missing there too.
func (r *Repo) BlobsOf(ctx context.Context, commits []artifact.ObjectID) ([]artifact.ObjectID, error) {
	var input strings.Builder
	for _, id := range commits {
		input.WriteString(string(id) + "\n")
	}
	out, err := r.run(ctx, call{
		args:   []string{"rev-list", "--objects", "--no-object-names", "--filter=object:type=blob", "--missing=print", "--no-walk", "--stdin"},
		config: smallMemory, stdin: strings.NewReader(input.String()),
	})
	return objectIDs(out), err
}
