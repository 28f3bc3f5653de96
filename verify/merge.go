package verify

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// ownChanges returns how merge n differs from what git makes of its parents. A
// path that git could not be trusted with always counts, from the first parent's
// content, and comes with the reason.
func (w *walk) ownChanges(ctx context.Context, n *node) ([]git.Delta, map[artifact.Path]string, error) {
	auto, err := w.remerge(ctx, n)
	if err != nil {
		return nil, nil, err
	}
	if slices.ContainsFunc(auto.Changes, func(d git.Delta) bool { return d.Path == PolicyPath }) && !slices.Contains(auto.Conflicts, PolicyPath) {
		if n.judgedBy, err = w.mergedPolicy(ctx, n); err != nil {
			return nil, nil, err
		}
	}
	smuggled, err := w.smuggledByRename(n.judgedBy, n.Parents, auto.Changes)
	if err != nil {
		return nil, nil, err
	}
	own, conflicts := map[artifact.Path]git.Delta{}, map[artifact.Path]string{}
	for _, path := range smuggled {
		conflicts[path], own[path] = "the merge follows a rename from a path that needs less approval", git.Delta{Path: path}
	}
	for _, path := range auto.Conflicts {
		conflicts[path], own[path] = "a conflict was resolved by hand", git.Delta{Path: path}
	}
	for _, delta := range auto.Changes {
		if conflicts[delta.Path] != "" {
			own[delta.Path] = git.Delta{Path: delta.Path, Before: delta.Before, After: delta.Before}
			continue
		}
		own[delta.Path] = git.Delta{Path: delta.Path, Before: delta.After, After: delta.Before}
	}
	for _, delta := range n.changes {
		if merged, changed := own[delta.Path]; changed && conflicts[delta.Path] == "" {
			delta.Before = merged.Before
		}
		own[delta.Path] = delta
	}
	maps.DeleteFunc(own, func(path artifact.Path, d git.Delta) bool { return d.Before == d.After && conflicts[path] == "" })
	return slices.SortedFunc(maps.Values(own), func(a, b git.Delta) int { return cmp.Compare(a.Path, b.Path) }), conflicts, nil
}

// remerge returns what git makes of some parents.
func (w *walk) remerge(ctx context.Context, n *node) (git.Remerge, error) {
	if auto, known := w.remerged[n.ID]; known {
		return auto, nil
	}
	autos, err := w.remergeAll(ctx, []*node{n})
	if err != nil {
		return git.Remerge{}, err
	}
	return autos[0], nil
}

// mergeInto returns what merging head into base would change, and keeps the files
// that this makes readable.
func (r *ledger) mergeInto(ctx context.Context, base, head artifact.ObjectID) (git.Remerge, error) {
	merge, blobs, err := r.repo.MergeInto(ctx, base, head)
	for _, data := range blobs {
		r.merger.Add(data)
	}
	return merge, err
}

// remergeAll is safe for concurrent use.
func (w *walk) remergeAll(ctx context.Context, merges []*node) ([]git.Remerge, error) {
	scratch, err := w.repo.NewScratch()
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	parents := make([][]artifact.ObjectID, len(merges))
	for i, n := range merges {
		parents[i] = n.Parents
	}
	return scratch.Remerge(ctx, parents...)
}
