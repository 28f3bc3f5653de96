package intake

import (
	"cmp"
	"context"
	"maps"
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
			Next("commit it and have it attested, or abort it")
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
