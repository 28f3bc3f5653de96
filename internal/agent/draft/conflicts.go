package draft

import (
	"context"
	"errors"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/worktree"
)

// Conflicts are the paths at which a draft and its checkout have both changed.
type Conflicts struct {
	Marked   []artifact.Path `json:"marked"`   // the draft's file has both versions, between markers
	Unmarked []artifact.Path `json:"unmarked"` // not text, or deleted on one side: the draft's version stays
}

// Merged is a kept draft, with the conflicts that wait in it.
type Merged struct {
	Run run.ID `json:"run"`
	Dir string `json:"draft"`
	Conflicts
}

// Describe returns the draft with conflicts that were just found.
func (d *Draft) Describe(found Conflicts) *Merged {
	return &Merged{d.Run, d.Dir, Conflicts{append([]artifact.Path{}, found.Marked...), append([]artifact.Path{}, found.Unmarked...)}}
}

// MarkConflicts merges the checkout's side of each conflict into the draft, and advances the base to it.
// Whatever the draft holds at those paths afterwards counts as the resolution. below is what the draft's
// proposal builds on.
func (d *Draft) MarkConflicts(ctx context.Context, work *Work, below proposal.Stack) (Conflicts, error) {
	tree, err := below.OpenTree(ctx, d.repo, artifact.BindPaths)
	if err != nil {
		return Conflicts{}, err
	}
	merged, found, err := mergeMarking(ctx, d.repo, tree, work.Deltas)
	if err != nil || len(found.Marked)+len(found.Unmarked) == 0 {
		return found, err
	}
	var marked []git.File
	var step []git.Delta
	for i, delta := range merged {
		if slices.Contains(found.Marked, delta.Path) {
			marked = append(marked, git.File{Path: delta.Path, Entry: delta.After})
		} else if !slices.Contains(found.Unmarked, delta.Path) {
			continue
		}
		step = append(step, git.Delta{Path: delta.Path, Before: work.Deltas[i].Before, After: delta.Before})
	}
	d.Marked = slices.Compact(slices.Sorted(slices.Values(append(d.Marked, found.Marked...))))
	if err := d.Save(); err != nil {
		return found, err
	}
	// Write the files before recording the step. In the other order, a kill would leave a draft that silently
	// reverts the checkout's edits.
	if err := d.copy().Filters().Checkout(context.WithoutCancel(ctx), marked, d.Dir); err != nil {
		return found, err
	}
	return found, d.AddStep("", step)
}

// mergeMarking merges each delta onto a tree. For each it returns a delta from the tree's file to the
// result, which is stored. A conflict that cannot be marked has the delta's own result.
func mergeMarking(ctx context.Context, repo *git.Repo, tree *worktree.Tree, deltas []git.Delta) (results []git.Delta, found Conflicts, err error) {
	paths := make([]artifact.Path, len(deltas))
	for i, delta := range deltas {
		paths[i] = delta.Path
	}
	ours, err := tree.Capture(ctx, paths)
	if err != nil {
		return nil, found, err
	}
	batch := repo.NewBatch()
	for _, delta := range deltas {
		merged, err := repo.MergeMarking(ctx, delta.Before, ours[delta.Path], delta.After)
		switch {
		case err == nil:
		case !errors.Is(err, git.ErrConflict):
			return nil, found, err
		case merged.Data == nil:
			merged.Entry, found.Unmarked = delta.After, append(found.Unmarked, delta.Path)
		default:
			found.Marked = append(found.Marked, delta.Path)
		}
		if merged.Data != nil {
			batch.Blob(merged.Data)
		}
		results = append(results, git.Delta{Path: delta.Path, Before: ours[delta.Path], After: merged.Entry})
	}
	return results, found, repo.StoreObjects(batch)
}
