package draft

import (
	"context"
	"errors"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/worktree"
)

// Conflicts are the paths at which a draft and its checkout have both changed.
type Conflicts struct {
	Marked   []artifact.Path // the draft's file now has both versions, between markers
	Unmarked []artifact.Path // not text, or deleted on one side: the draft's version stays
}

// MarkConflicts merges the checkout's side of each conflict into the draft, and advances the base to it.
// Whatever the draft holds at those paths afterwards counts as the resolution.
func (d *Draft) MarkConflicts(ctx context.Context, work *Work) (Conflicts, error) {
	var found Conflicts
	tree, err := worktree.Open(ctx, d.repo, artifact.BindPaths)
	if err != nil {
		return found, err
	}
	ours, err := tree.Capture(ctx, work.paths())
	if err != nil {
		return found, err
	}
	batch := d.repo.NewBatch()
	var marked []git.File
	var step []git.Delta
	for _, delta := range work.Deltas {
		merged, err := d.repo.MergeMarking(ctx, delta.Before, ours[delta.Path], delta.After)
		switch {
		case err == nil:
			continue
		case !errors.Is(err, git.ErrConflict):
			return found, err
		case merged.Data == nil:
			found.Unmarked = append(found.Unmarked, delta.Path)
		default:
			batch.Blob(merged.Data)
			marked, found.Marked = append(marked, git.File{Path: delta.Path, Entry: merged.Entry}), append(found.Marked, delta.Path)
		}
		step = append(step, git.Delta{Path: delta.Path, Before: delta.Before, After: ours[delta.Path]})
	}
	if len(step) == 0 {
		return found, nil
	}
	d.Marked = slices.Compact(slices.Sorted(slices.Values(append(d.Marked, found.Marked...))))
	if err := errors.Join(d.repo.StoreObjects(batch), d.Save()); err != nil {
		return found, err
	}
	// Write the files before recording the step. In the other order, a kill would leave a draft that silently
	// reverts the checkout's edits.
	if err := d.copy().Filters().Checkout(context.WithoutCancel(ctx), marked, d.Dir); err != nil {
		return found, err
	}
	return found, d.AddStep("", step)
}
