package intake

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/worktree"
)

// Edits reads the uncommitted edits at or below the typed paths, or all of
// them, as changes from HEAD. The working tree must have been opened whole.
func (r *Reader) Edits(ctx context.Context, typed []string) ([]artifact.Change, error) {
	if operation, err := r.Repo.OperationInProgress(); err != nil {
		return nil, err
	} else if operation != "" {
		return nil, fault.New(fault.UnsupportedRepository, "a %s is in progress, and taking its edits would leave it empty", operation).
			Next("conclude it with 'neutron commit', or drop it with 'git %s --abort'", operation)
	}
	scopes, err := r.scopes(typed)
	if err != nil {
		return nil, err
	}
	if err := r.Tree.CheckLimits(ctx, onlyWithin(scopes, r.Tree.Resized())); err != nil {
		return nil, err
	}
	state, err := r.Tree.State(ctx, nil)
	if err != nil {
		return nil, err
	}
	dirty, err := r.Tree.Dirty(ctx, state, r.Head)
	if err != nil {
		return nil, err
	}
	paths := onlyWithin(scopes, slices.Sorted(maps.Keys(dirty)))
	for _, scope := range scopes {
		if scope != root && !slices.ContainsFunc(paths, func(path artifact.Path) bool { return Within(path, scope) }) {
			return nil, cmp.Or(r.Tree.CheckReadable(scope), error(fault.New(fault.InvalidInput, "%s has no uncommitted edits that Git would record", scope).
				Next("see 'git status'; names are literal, and start at the root unless they start with ./")))
		}
	}
	base := worktree.Entries{}
	var edited, staged, added []artifact.Path
	for _, path := range paths {
		committed, err := r.Repo.FileAt(r.Head.Tree, path)
		if err != nil {
			return nil, err
		}
		if committed.Mode == artifact.Submodule || dirty[path].Mode == artifact.Submodule {
			r.Notes = append(r.Notes, path.String()+": left out, because it is a submodule")
			continue
		}
		// Such edits are hidden from "git status" on purpose, and often local secrets.
		if flags := r.Tree.Tracked(path); (flags.SkipWorktree || flags.AssumeUnchanged) && !slices.Contains(scopes, path) {
			r.Notes = append(r.Notes, path.String()+": left out, because Git is told to overlook its edits; name it to take it")
			continue
		}
		base[path], edited = committed, append(edited, path)
		if indexed := r.Tree.Tracked(path); indexed.Exists() && !indexed.IntentToAdd && indexed.Entry != committed && indexed.Entry != dirty[path] {
			staged = append(staged, path)
		}
		if !committed.Exists() {
			added = append(added, path)
		}
	}
	if len(edited) == 0 {
		return nil, fault.New(fault.InvalidInput, "there are no uncommitted edits to take").
			Next("see 'git status'; an edit that is only in the index, or in a file that Git is told to overlook, does not count")
	}
	if len(staged) > 0 {
		return nil, fault.New(fault.InvalidInput, "what is staged for %s differs from both HEAD and the file, and would be lost", safetext.List(staged)).
			Next("choose one version with 'git add' or 'git restore', or leave those paths out")
	}
	if err := r.Tree.RefuseIgnored(ctx, added); err != nil {
		return nil, err
	}
	if err := r.Tree.CheckLimits(ctx, edited); err != nil {
		return nil, err
	}
	results, err := r.Tree.Capture(ctx, edited)
	if err != nil {
		return nil, err
	}
	for _, path := range edited {
		if results[path] == base[path] { // "git rm --cached" on a file that is now ignored
			r.Notes = append(r.Notes, path.String()+": left out, because it is gone from the index but not from the disk")
		}
	}
	changes, err := r.changes(ctx, base, allStored(results))
	if err != nil {
		return nil, err
	}
	// The proposal binds to the tree as it is once the edits are taken out, including its ignore rules.
	uncovered, err := r.Tree.IgnoreAsAfter(ctx, changes.Inverse())
	if len(uncovered) > 0 {
		r.Notes = append(r.Notes, "until this is applied, Git does not ignore "+safetext.List(uncovered))
	}
	return changes, err
}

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
