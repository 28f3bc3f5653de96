package intake

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/plain"
	"github.com/neutron/neutron/internal/worktree"
)

// Edits reads the uncommitted edits at or below the typed paths, or all of
// them, as changes from HEAD. The working tree must have been opened whole.
func (r *Reader) Edits(ctx context.Context, typed []string) ([]artifact.Change, error) {
	state, err := r.Tree.State(ctx, nil)
	if err != nil {
		return nil, err
	}
	dirty, err := r.Tree.Dirty(ctx, state, r.Head)
	if err != nil {
		return nil, err
	}
	paths, err := r.selected(slices.Sorted(maps.Keys(dirty)), typed)
	if err != nil {
		return nil, err
	}
	base := worktree.Entries{}
	var edited, staged, unborn []artifact.Path
	for _, path := range paths {
		committed, err := r.Repo.FileAt(r.Head.Tree, path)
		if err != nil {
			return nil, err
		}
		if r.leaveOutSubmodule(path, committed, dirty[path]) {
			continue
		}
		base[path], edited = committed, append(edited, path)
		if indexed := r.Tree.Tracked(path); indexed.Exists() && !indexed.IntentToAdd && indexed.Entry != committed && indexed.Entry != dirty[path] {
			staged = append(staged, path)
		}
		if !committed.Exists() {
			unborn = append(unborn, path)
		}
	}
	if len(edited) == 0 {
		return nil, fault.New(fault.InvalidInput, "there are no uncommitted edits to take").Next("see 'git status'")
	}
	if len(staged) > 0 {
		return nil, fault.New(fault.InvalidInput, "what is staged for %s differs from both HEAD and the file, and would be lost", plain.List(staged)).
			Next("choose one version with 'git add' or 'git restore', or leave those paths out")
	}
	if err := r.Tree.RefuseIgnored(ctx, unborn); err != nil {
		return nil, err
	}
	results, err := r.Tree.Capture(ctx, edited)
	if err != nil {
		return nil, err
	}
	return r.changes(ctx, base, allStored(results))
}

func (r *Reader) selected(dirty []artifact.Path, typed []string) ([]artifact.Path, error) {
	if len(typed) == 0 {
		return dirty, nil
	}
	chosen := map[artifact.Path]bool{}
	for _, name := range typed {
		if name = strings.TrimSuffix(name, "/"); name == "." {
			if name = strings.TrimSuffix(r.Repo.Here(), "/"); name == "" {
				return dirty, nil
			}
		}
		scope, err := r.typedPath(name)
		if err == nil {
			err = r.Tree.Explain(scope)
		}
		if err != nil {
			return nil, err
		}
		found := false
		for _, path := range dirty {
			if path == scope || scope.Holds(path) {
				chosen[path], found = true, true
			}
		}
		if !found {
			return nil, fault.New(fault.InvalidInput, "%s has no uncommitted edits that Git would record", scope).
				Next("see 'git status'; names are literal, and start at the root unless they start with ./")
		}
	}
	return slices.Sorted(maps.Keys(chosen)), nil
}
