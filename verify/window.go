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

// windows finds what a base's history has done to a path since some commit.
//
// A receipt cannot have been used by a commit that existed when it was made. So
// only the base's commits since the receipt's HEAD matter, and usually none of them
// touches the path. With no such commit to go by, all since the policy do.
type windows struct {
	*ledger
	base artifact.ObjectID

	forks   map[artifact.ObjectID]artifact.ObjectID // see noteFork
	since   map[artifact.ObjectID][]git.Commit
	changed map[dirKey]map[string]bool // the names in a directory that differ from any parent's
	found   map[windowKey][]edit
	root    *artifact.ObjectID // see rootOfTrust
}

type dirKey struct {
	commit artifact.ObjectID
	dir    string // with a slash at its end, or empty
}

type windowKey struct {
	start artifact.ObjectID // empty for all of history
	path  artifact.Path
}

// edit is how a commit's file differs from that of one of its parents.
type edit struct {
	git.Delta
	commit *git.Commit
	parent artifact.ObjectID
}

func newWindows(ledger *ledger, base artifact.ObjectID) *windows {
	return &windows{
		ledger: ledger, base: base, forks: map[artifact.ObjectID]artifact.ObjectID{}, since: map[artifact.ObjectID][]git.Commit{},
		changed: map[dirKey]map[string]bool{}, found: map[windowKey][]edit{},
	}
}

// noteFork finds, for a commit that is not in the base's history, an earlier one
// that has just as much of it. That saves a walk for each. Parents come first.
func (w *windows) noteFork(commit git.Commit) {
	var forks []artifact.ObjectID
	for _, parent := range commit.Parents {
		forks = append(forks, cmp.Or(w.forks[parent], parent))
	}
	if slices.Contains(forks, w.base) {
		w.forks[commit.ID] = w.base
	} else if forks = slices.Compact(forks); len(forks) == 1 {
		w.forks[commit.ID] = forks[0]
	}
}

// containsBase reports whether a commit is the base, or was noted as having it in its history.
func (w *windows) containsBase(id artifact.ObjectID) bool {
	return id != "" && (id == w.base || w.base != "" && w.forks[id] == w.base)
}

// edits returns the changes to path in the base's history and not in start's,
// oldest first. The empty start is the root of trust.
func (w *windows) edits(ctx context.Context, start artifact.ObjectID, path artifact.Path) ([]edit, error) {
	if w.containsBase(start) {
		return nil, nil
	}
	key := windowKey{cmp.Or(w.forks[start], start), path}
	if edits, asked := w.found[key]; asked {
		return edits, nil
	}
	var commits []git.Commit
	var err error
	if start != "" {
		commits, err = w.suspectsSince(key.start, path)
	} else {
		commits, err = w.suspectsEver(ctx, path)
	}
	if err != nil {
		return nil, err
	}
	var edits []edit
	for _, commit := range commits {
		own, err := w.editsBy(commit, path)
		if err != nil {
			return nil, err
		}
		edits = append(edits, own...)
	}
	w.found[key] = edits
	return edits, nil
}

// suspectsSince returns the commits since start that differ from a parent at path.
func (w *windows) suspectsSince(start artifact.ObjectID, path artifact.Path) ([]git.Commit, error) {
	commits, err := w.commitsSince(start)
	if err != nil {
		return nil, err
	}
	var suspects []git.Commit
	for _, commit := range commits {
		if changes, err := w.changes(commit, string(path)); err != nil {
			return nil, err
		} else if changes {
			suspects = append(suspects, commit)
		}
	}
	return suspects, nil
}

// changes compares each directory of a commit once, however many paths are asked about.
func (w *windows) changes(commit git.Commit, path string) (bool, error) {
	for rest := path; rest != ""; {
		key := dirKey{commit.ID, path[:len(path)-len(rest)]}
		if w.changed[key] == nil {
			names, err := w.changedNames(commit, strings.TrimSuffix(key.dir, "/"))
			if err != nil {
				return false, err
			}
			w.changed[key] = names
		}
		var name string
		if name, rest, _ = strings.Cut(rest, "/"); !w.changed[key][name] {
			return false, nil
		}
	}
	return true, nil
}

func (w *windows) changedNames(commit git.Commit, dir string) (map[string]bool, error) {
	list := func(tree artifact.ObjectID) ([]git.TreeEntry, error) {
		if dir == "" {
			return w.repo.ReadTree(tree)
		}
		return w.repo.ListDir(tree, dir)
	}
	after, err := list(commit.Tree)
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	for _, id := range commit.Parents {
		parent, err := w.graph.Commit(id)
		if err != nil {
			return nil, err
		}
		before, err := list(parent.Tree)
		if err != nil {
			return nil, err
		}
		for was, is := before, after; len(was) > 0 || len(is) > 0; {
			switch {
			case len(was) > 0 && len(is) > 0 && was[0] == is[0]:
				was, is = was[1:], is[1:]
			case len(is) == 0 || len(was) > 0 && was[0].Name <= is[0].Name:
				names[was[0].Name], was = true, was[1:]
			default:
				names[is[0].Name], is = true, is[1:]
			}
		}
	}
	return names, nil
}

func (w *windows) commitsSince(start artifact.ObjectID) ([]git.Commit, error) {
	if commits, known := w.since[start]; known {
		return commits, nil
	}
	commit, err := w.graph.Commit(start)
	if err != nil {
		return nil, err
	}
	var commits []git.Commit
	if !slices.ContainsFunc(commit.Parents, w.containsBase) {
		if commits, err = w.graph.Since(start, w.base); err != nil {
			return nil, err
		}
	}
	if w.since[start] = commits; len(commits) == 0 {
		w.forks[start] = w.base
	}
	return commits, nil
}

// suspectsEver returns the commits that change path, apart from those from before the policy.
func (w *windows) suspectsEver(ctx context.Context, path artifact.Path) ([]git.Commit, error) {
	if w.repo.Shallow {
		return nil, fmt.Errorf("%w: older commits may have used the receipts for %s", git.ErrBadObject, path)
	}
	root, err := w.rootOfTrust(ctx)
	if err != nil {
		return nil, err
	}
	ids, err := w.repo.Commits(ctx, root, w.base, path)
	suspects := make([]git.Commit, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		suspects[i], err = w.graph.Commit(ids[i])
	}
	return suspects, err
}

// rootOfTrust returns the commit that added the policy, or "" if several did.
func (w *windows) rootOfTrust(ctx context.Context) (artifact.ObjectID, error) {
	if w.root != nil {
		return *w.root, nil
	}
	ids, err := w.repo.Commits(ctx, "", w.base, PolicyPath)
	if err != nil {
		return "", err
	}
	var roots []artifact.ObjectID
	for _, id := range ids {
		commit, err := w.graph.Commit(id)
		if err != nil {
			return "", err
		}
		edits, err := w.editsBy(commit, PolicyPath)
		if err != nil {
			return "", err
		}
		if len(edits) == len(commit.Parents) && !slices.ContainsFunc(edits, func(e edit) bool { return e.Before.Exists() }) {
			roots = append(roots, id)
		}
	}
	if w.root = new(artifact.ObjectID); len(roots) == 1 {
		*w.root = roots[0]
	}
	return *w.root, nil
}

func (w *windows) editsBy(commit git.Commit, path artifact.Path) ([]edit, error) {
	after, err := w.repo.FileAt(commit.Tree, path)
	if err != nil {
		return nil, err
	}
	var edits []edit
	for _, parent := range commit.Parents {
		before, err := w.fileIn(parent, path)
		if err != nil {
			return nil, err
		}
		if before != after {
			edits = append(edits, edit{git.Delta{Path: path, Before: before, After: after}, &commit, parent})
		}
	}
	return edits, nil
}
