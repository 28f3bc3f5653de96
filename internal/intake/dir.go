package intake

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/worktree"
)

// Dir reads how a copy of the project differs from the working tree, which
// must have been opened whole. Ignored files and submodules are left out.
func (r *Reader) Dir(ctx context.Context, dir string) ([]artifact.Change, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if info, statErr := os.Stat(root); err != nil || statErr != nil || !info.IsDir() {
		return nil, fault.New(fault.NotFound, "there is no directory %q", dir).Next("name the root of a copy of the project")
	}
	ours, err := r.Tree.State(ctx, nil)
	if err != nil {
		return nil, err
	}
	paths := make([]artifact.Path, len(ours))
	for i, file := range ours {
		paths[i] = file.Path
	}
	if inner, err := filepath.Rel(r.Repo.Root, root); err == nil && slices.ContainsFunc(paths, artifact.Path(filepath.ToSlash(inner)).Holds) {
		return nil, fault.New(fault.InvalidInput, "%q is part of the working tree itself", dir).Next("keep the copy outside the checkout, or have Git ignore it")
	}
	other, err := worktree.Open(ctx, r.Repo.WithWorkTree(root), artifact.BindTree)
	if err != nil {
		return nil, err
	}
	theirs, err := other.State(ctx, paths)
	if err != nil {
		return nil, err
	}
	differing := slices.DeleteFunc(ours.Differing(theirs), func(path artifact.Path) bool {
		return r.leaveOutSubmodule(path, ours.At(path), theirs.At(path))
	})
	base, err := r.Tree.Capture(ctx, differing)
	if err != nil {
		return nil, err
	}
	results, err := other.Capture(ctx, differing)
	if err != nil {
		return nil, err
	}
	return r.changes(ctx, base, allStored(results))
}

func allStored(entries worktree.Entries) map[artifact.Path]wanted {
	want := make(map[artifact.Path]wanted, len(entries))
	for path, entry := range entries {
		want[path] = stored(entry)
	}
	return want
}

// leaveOutSubmodule reports, to the user as well, that a difference is in a submodule.
func (r *Reader) leaveOutSubmodule(path artifact.Path, before, after git.Entry) bool {
	if before.Mode != artifact.Submodule && after.Mode != artifact.Submodule {
		return false
	}
	r.Notes = append(r.Notes, path.String()+": left out, because it is a submodule")
	return true
}
