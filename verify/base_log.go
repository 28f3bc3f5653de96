package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// baseLog lists the edits to a path in the base's history, like "git log START..BASE --
// PATH".
//
// A receipt cannot have been used by a commit that existed when it was made. So only the
// base's commits since the receipt's HEAD matter, and usually none of them touches the
// path. If no such commit is known, all commits since the root of trust are listed.
type baseLog struct {
	*storeReader
	base artifact.ObjectID

	forks   map[artifact.ObjectID]artifact.ObjectID // see trackFork
	since   map[artifact.ObjectID][]git.Commit
	changed map[dirKey]map[string]sides
	found   map[logKey][]edit
	root    *artifact.ObjectID // see rootOfTrust
}

type logKey struct {
	start artifact.ObjectID // empty for all of history
	path  artifact.Path
}

func newBaseLog(reader *storeReader, base artifact.ObjectID) *baseLog {
	return &baseLog{
		storeReader: reader, base: base, forks: map[artifact.ObjectID]artifact.ObjectID{}, since: map[artifact.ObjectID][]git.Commit{},
		changed: map[dirKey]map[string]sides{}, found: map[logKey][]edit{},
	}
}

// trackFork maps a commit outside the base's history to an ancestor that contains the same
// part of that history, so that they can share one walk. Call it for parents first.
func (b *baseLog) trackFork(commit git.Commit) {
	var forks []artifact.ObjectID
	for _, parent := range commit.Parents {
		forks = append(forks, cmp.Or(b.forks[parent], parent))
	}
	if slices.Contains(forks, b.base) {
		b.forks[commit.ID] = b.base
	} else if forks = slices.Compact(forks); len(forks) == 1 {
		b.forks[commit.ID] = forks[0]
	}
}

// containsBase reports whether a commit is the base, or is known to descend from it.
func (b *baseLog) containsBase(id artifact.ObjectID) bool {
	return id != "" && (id == b.base || b.base != "" && b.forks[id] == b.base)
}

// edits returns the edits to path in start..base, oldest first. An empty start means the
// root of trust.
func (b *baseLog) edits(ctx context.Context, start artifact.ObjectID, path artifact.Path) ([]edit, error) {
	if b.containsBase(start) {
		return nil, nil
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	key := logKey{cmp.Or(b.forks[start], start), path}
	if edits, asked := b.found[key]; asked {
		return edits, nil
	}
	var commits []git.Commit
	var err error
	if start != "" {
		commits, err = b.commitsSince(key.start)
	} else {
		commits, err = b.commitsEver(ctx, path)
	}
	if err != nil {
		return nil, err
	}
	var edits []edit
	for i := range commits {
		own, err := b.editsBy(&commits[i], path)
		if err != nil {
			return nil, err
		}
		edits = append(edits, own...)
	}
	b.found[key] = edits
	return edits, nil
}

func (b *baseLog) commitsSince(start artifact.ObjectID) ([]git.Commit, error) {
	if commits, known := b.since[start]; known {
		return commits, nil
	}
	commit, err := b.graph.Commit(start)
	if err != nil {
		return nil, err
	}
	var commits []git.Commit
	if !slices.ContainsFunc(commit.Parents, b.containsBase) {
		if commits, err = b.graph.Since(start, b.base); err != nil {
			return nil, err
		}
	}
	b.since[start] = commits
	if len(commits) == 0 {
		b.forks[start] = b.base
	}
	return commits, nil
}

// commitsEver returns the commits after the root of trust that change path.
func (b *baseLog) commitsEver(ctx context.Context, path artifact.Path) ([]git.Commit, error) {
	if b.repo.Shallow {
		return nil, fmt.Errorf("%w: older commits may have used the receipts for %s", git.ErrBadObject, path)
	}
	root, err := b.rootOfTrust(ctx)
	if err != nil {
		return nil, err
	}
	ids, err := b.repo.Commits(ctx, root, b.base, path)
	commits := make([]git.Commit, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		commits[i], err = b.graph.Commit(ids[i])
	}
	return commits, err
}

// rootOfTrust returns the commit that added the policy, or "" if several did.
func (b *baseLog) rootOfTrust(ctx context.Context) (artifact.ObjectID, error) {
	if b.root != nil {
		return *b.root, nil
	}
	ids, err := b.repo.Commits(ctx, "", b.base, PolicyPath)
	if err != nil {
		return "", err
	}
	var roots []artifact.ObjectID
	for _, id := range ids {
		commit, err := b.graph.Commit(id)
		if err != nil {
			return "", err
		}
		edits, err := b.editsBy(&commit, PolicyPath)
		if err != nil {
			return "", err
		}
		if len(edits) == len(commit.Parents) && !slices.ContainsFunc(edits, func(e edit) bool { return e.Before.Exists() }) {
			roots = append(roots, id)
		}
	}
	b.root = new(artifact.ObjectID)
	if len(roots) == 1 {
		*b.root = roots[0]
	}
	return *b.root, nil
}

// edit is how a commit's file differs from that of one of its parents.
type edit struct {
	git.Delta
	commit *git.Commit
	parent artifact.ObjectID
}

// sides is a commit's entry at some path, followed by each parent's entry.
type sides []git.Entry

type dirKey struct {
	commit artifact.ObjectID
	dir    string // with a slash at its end, or empty
}

// editsBy returns a commit's edits to path, one for each parent that differs. It caches the
// comparison of each directory, so further paths are cheap.
func (b *baseLog) editsBy(commit *git.Commit, path artifact.Path) (edits []edit, err error) {
	var found sides
	for rest := string(path); rest != ""; {
		key := dirKey{commit.ID, string(path[:len(path)-len(rest)])}
		if b.changed[key] == nil {
			if key.dir == "" {
				found, err = b.rootTrees(commit)
			}
			if err == nil {
				b.changed[key], err = b.differingEntries(found)
			}
			if err != nil {
				return nil, err
			}
		}
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		found = b.changed[key][name]
		if found == nil {
			return nil, nil
		}
	}
	for i, parent := range commit.Parents {
		if before, after := found[i+1].AsFile(), found[0].AsFile(); before != after {
			edits = append(edits, edit{git.Delta{Path: path, Before: before, After: after}, commit, parent})
		}
	}
	return edits, nil
}

func (b *baseLog) rootTrees(commit *git.Commit) (sides, error) {
	trees := sides{{Mode: git.Dir, ID: commit.Tree}}
	for _, id := range commit.Parents {
		parent, err := b.graph.Commit(id)
		if err != nil {
			return nil, err
		}
		trees = append(trees, git.Entry{Mode: git.Dir, ID: parent.Tree})
	}
	return trees, nil
}

// differingEntries returns, by name, the entries of a directory that differ between its
// sides.
func (b *baseLog) differingEntries(dirs sides) (map[string]sides, error) {
	lists := make([][]git.TreeEntry, len(dirs))
	for i, dir := range dirs {
		var err error
		if lists[i], err = b.repo.ReadTree(dir.AsTree()); err != nil {
			return nil, err
		}
	}
	names, row := map[string]sides{}, make(sides, len(dirs))
	for {
		first := ""
		for _, list := range lists {
			if len(list) > 0 && (first == "" || list[0].Name < first) {
				first = list[0].Name
			}
		}
		if first == "" {
			return names, nil
		}
		for i, list := range lists {
			row[i] = (git.Entry{})
			if len(list) > 0 && list[0].Name == first {
				row[i], lists[i] = list[0].Entry, list[1:]
			}
		}
		if slices.ContainsFunc(row, func(e git.Entry) bool { return e != row[0] }) {
			names[strings.Clone(first)] = row.clone()
		}
	}
}

// clone copies the ids too, since each would keep its whole tree in memory.
func (v sides) clone() sides {
	copied := slices.Clone(v)
	for i := range copied {
		copied[i].ID = artifact.ObjectID(strings.Clone(string(v[i].ID)))
	}
	return copied
}
