package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git/object"
	"github.com/neutron/neutron/internal/sys/parallel"
)

// Commit is the part of a commit that neutron reads.
type Commit = object.Commit

// ReadCommit returns a commit. The empty id gives the zero Commit, whose tree
// is empty: the state before the first commit, or of a ref that is not there.
func (r *Repo) ReadCommit(id artifact.ObjectID) (Commit, error) {
	if id == "" {
		return Commit{}, nil
	}
	data, err := r.objects.read(id, object.KindCommit, maxTreeBytes)
	if err != nil {
		return Commit{}, err
	}
	commit, err := object.ParseCommit(id, data)
	if err != nil {
		return Commit{}, fmt.Errorf("%w %s: %w", ErrBadObject, id, err)
	}
	return commit, nil
}

// FirstParent returns a commit's first parent, or the zero Commit for a root.
func (r *Repo) FirstParent(commit Commit) (Commit, error) {
	if len(commit.Parents) == 0 {
		return Commit{}, nil
	}
	return r.ReadCommit(commit.Parents[0])
}

// ChangesOf returns how a commit differs from its first parent.
func (r *Repo) ChangesOf(commit Commit) ([]Delta, error) {
	parent, err := r.FirstParent(commit)
	if err != nil {
		return nil, err
	}
	return r.DiffTrees(parent.Tree, commit.Tree)
}

// FileIn is FileAt for the tree of a commit.
func (r *Repo) FileIn(id artifact.ObjectID, path artifact.Path) (Entry, error) {
	commit, err := r.ReadCommit(id)
	if err != nil {
		return Entry{}, err
	}
	return r.FileAt(commit.Tree, path)
}

// Head returns the commit that HEAD points at; it is zero on an unborn branch.
func (r *Repo) Head() (Commit, error) {
	read, _ := r.readHead()
	if commit, err := r.ReadCommit(read); err == nil && commit.ID != "" {
		return commit, nil
	}
	id, err := r.Resolve("HEAD")
	if err != nil {
		return Commit{}, err
	}
	return r.ReadCommit(id)
}

// IsAncestor reports whether old is tip or lies in its history.
func (r *Repo) IsAncestor(old, tip artifact.ObjectID) (bool, error) {
	if old == tip {
		return true, nil
	}
	_, err := r.runDetached(command("merge-base", "--is-ancestor", string(old), string(tip)))
	if exitedWith(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// ForkPoint returns a best common ancestor of two commits, or "" if their
// histories are unrelated.
func (r *Repo) ForkPoint(a, b artifact.ObjectID) (artifact.ObjectID, error) {
	out, err := r.runDetached(command("merge-base", string(a), string(b)))
	switch {
	case !exitedWith(err, 1):
		return artifact.ObjectID(line(out)), err
	case r.Shallow:
		return "", fault.New(fault.HistoryIncomplete, "this shallow clone does not have the merge base of %s and %s", a.Short(), b.Short()).
			Next("run 'git fetch --unshallow'")
	}
	return "", nil
}

// MergeBases returns all the best common ancestors of two commits.
func (r *Repo) MergeBases(a, b artifact.ObjectID) ([]artifact.ObjectID, error) {
	out, err := r.runDetached(command("merge-base", "--all", string(a), string(b)))
	if exitedWith(err, 1) {
		return nil, nil
	}
	return objectIDs(out), err
}

// CutRange splits "A..B" or "A...B", where an empty side means HEAD. Anything
// else is returned as the right side.
func CutRange(text string) (left, right string, isRange bool) {
	left, right, isRange = strings.Cut(text, "..")
	if !isRange {
		return "", text, false
	}
	return cmp.Or(left, "HEAD"), cmp.Or(strings.TrimPrefix(right, "."), "HEAD"), true
}

// ReadRange reads the commits that Commits lists. It fails with ErrBadObject
// where a shallow clone hides some of them.
func (r *Repo) ReadRange(ctx context.Context, base, tip artifact.ObjectID) ([]Commit, error) {
	ids, err := r.Commits(ctx, base, tip)
	if err != nil {
		return nil, err
	}
	commits, err := parallel.Map(ctx, ids, r.ReadCommit)
	if err != nil || !r.Shallow {
		return commits, err
	}
	known := make(map[artifact.ObjectID]bool, len(ids))
	for i, id := range ids {
		for _, parent := range commits[i].Parents {
			if !known[parent] {
				if err := r.checkAncestor(parent, base); err != nil {
					return nil, fmt.Errorf("%w: the history of commit %s is cut off", err, id.Short())
				}
			}
			known[parent] = true
		}
		known[id] = true
	}
	return commits, nil
}

// checkAncestor returns ErrBadObject unless a commit is in tip's history.
func (r *Repo) checkAncestor(id, tip artifact.ObjectID) error {
	if _, err := r.ReadCommit(id); errors.Is(err, ErrMissing) || tip == "" {
		return ErrBadObject
	}
	found, err := r.IsAncestor(id, tip)
	if err == nil && !found {
		return ErrBadObject
	}
	return err
}

// MergeHeads returns the other parents of the merge that is in progress, if any.
func (r *Repo) MergeHeads() ([]artifact.ObjectID, error) {
	data, err := os.ReadFile(filepath.Join(r.Dir, "MERGE_HEAD"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return objectIDs(data), err
}

// DiffCommits is DiffTrees for two commits, of which either may be none.
func (r *Repo) DiffCommits(before, after artifact.ObjectID) ([]Delta, error) {
	from, err := r.ReadCommit(before)
	if err != nil {
		return nil, err
	}
	to, err := r.ReadCommit(after)
	if err != nil {
		return nil, err
	}
	return r.DiffTrees(from.Tree, to.Tree)
}
