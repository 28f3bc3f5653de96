package intake

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/worktree"
)

// projectMark is in every copy of a project, since it holds the policy.
const projectMark = ".neutron"

// Dir reads how a copy of the project differs from the working tree, which
// must have been opened whole. Ignored files and other repositories are left out.
func (r *Reader) Dir(ctx context.Context, dir string) ([]artifact.Change, error) {
	top, err := filepath.Abs(dir)
	if err == nil {
		top, err = filepath.EvalSymlinks(top)
	}
	if info, statErr := os.Stat(top); err != nil || statErr != nil || !info.IsDir() {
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
	if inner, err := filepath.Rel(r.Repo.Root, top); err == nil && slices.ContainsFunc(paths, artifact.Path(filepath.ToSlash(inner)).Holds) {
		return nil, fault.New(fault.InvalidInput, "%q is part of the working tree itself", dir).Next("keep the copy outside the checkout, or have Git ignore it")
	}
	other, err := worktree.Open(ctx, r.Repo.WithWorkTree(top), artifact.BindTree)
	if err != nil {
		return nil, err
	}
	if r.Tree.Knows(projectMark) && !other.Knows(projectMark) {
		return nil, fault.New(fault.InvalidInput, "%q has no %s directory, so it is not a whole copy of the project", dir, projectMark).
			Next("name the root of the copy, and copy hidden files too; what it lacks would be deleted")
	}
	// The copy's repositories may have lost their .git, or have one that leads nowhere.
	nested := slices.Concat(r.Tree.Repositories(), other.Repositories())
	slices.Sort(nested)
	if nested = slices.Compact(nested); len(nested) > 0 {
		r.Notes = append(r.Notes, "did not look into other repositories: "+safetext.List(nested))
	}
	isNested := func(path artifact.Path) bool { return Within(path, nested...) }
	other.Forget(isNested)
	resized := slices.DeleteFunc(other.Resized(), func(path artifact.Path) bool { return other.Size(path) == r.Tree.Size(path) })
	if err := other.CheckLimits(ctx, resized); err != nil {
		return nil, err
	}
	theirs, err := other.State(ctx, slices.DeleteFunc(paths, isNested))
	if err != nil {
		return nil, err
	}
	differing := slices.DeleteFunc(ours.Differing(theirs), isNested)
	if err := other.CheckLimits(ctx, differing); err != nil {
		return nil, err
	}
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
