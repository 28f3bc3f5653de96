package verify

import (
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// edit is how a commit's file differs from that of one of its parents.
type edit struct {
	git.Delta
	commit *git.Commit
	parent artifact.ObjectID
}

// versions is what a commit has at some path, followed by what each parent has.
type versions []git.Entry

type dirKey struct {
	commit artifact.ObjectID
	dir    string // with a slash at its end, or empty
}

// editsBy compares each directory of a commit once, however many paths are asked about.
func (w *windows) editsBy(commit *git.Commit, path artifact.Path) (edits []edit, err error) {
	var found versions
	for rest := string(path); rest != ""; {
		key := dirKey{commit.ID, string(path[:len(path)-len(rest)])}
		if w.changed[key] == nil {
			if key.dir == "" {
				found, err = w.rootTrees(commit)
			}
			if err == nil {
				w.changed[key], err = w.differing(found)
			}
			if err != nil {
				return nil, err
			}
		}
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		if found = w.changed[key][name]; found == nil {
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

func (w *windows) rootTrees(commit *git.Commit) (versions, error) {
	trees := versions{{Mode: git.Dir, ID: commit.Tree}}
	for _, id := range commit.Parents {
		parent, err := w.graph.Commit(id)
		if err != nil {
			return nil, err
		}
		trees = append(trees, git.Entry{Mode: git.Dir, ID: parent.Tree})
	}
	return trees, nil
}

// differing returns the names at which the versions of a directory do not all agree.
func (w *windows) differing(dirs versions) (map[string]versions, error) {
	lists := make([][]git.TreeEntry, len(dirs))
	for i, dir := range dirs {
		var err error
		if lists[i], err = w.repo.ReadTree(dir.AsTree()); err != nil {
			return nil, err
		}
	}
	names, row := map[string]versions{}, make(versions, len(dirs))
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
			if row[i] = (git.Entry{}); len(list) > 0 && list[0].Name == first {
				row[i], lists[i] = list[0].Entry, list[1:]
			}
		}
		if slices.ContainsFunc(row, func(e git.Entry) bool { return e != row[0] }) {
			names[strings.Clone(first)] = row.clone()
		}
	}
}

// clone copies the ids too, since each would keep its whole tree in memory.
func (v versions) clone() versions {
	copied := slices.Clone(v)
	for i := range copied {
		copied[i].ID = artifact.ObjectID(strings.Clone(string(v[i].ID)))
	}
	return copied
}
