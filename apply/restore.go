package apply

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/refs"
)

func (t *transaction) planRestore(ctx context.Context, tree *worktree.Tree, a *refs.Artifact) (plan, error) {
	return t.planGivingBack(ctx, tree, a, false)
}

func (t *transaction) planPartialRestore(ctx context.Context, tree *worktree.Tree, a *refs.Artifact) (plan, error) {
	return t.planGivingBack(ctx, tree, a, true)
}

func (t *transaction) planGivingBack(ctx context.Context, tree *worktree.Tree, a *refs.Artifact, partly bool) (plan, error) {
	taken, err := t.keeper.Taken(a.ID)
	if err != nil {
		return plan{}, err
	}
	byHand := "the files as they were taken are in the tree " + taken.Location() + ", which 'git show' and 'git archive' read"
	// With no linked working tree, the edits are this one's, though it was moved.
	if linked, _ := os.ReadDir(filepath.Join(t.repo.CommonDir, "worktrees")); taken.Checkout != t.checkout.ID && len(linked) > 0 {
		return plan{}, fault.New(fault.RootMismatch, "%s was taken from another checkout, or this one was moved", a.ID.Short()).
			Next("restore it there; %s", byHand)
	}
	overwrites := func(paths []artifact.Path, err error) error {
		if len(paths) > 0 {
			return fault.New(fault.ProjectStateMismatch, "restoring %s would overwrite later changes to %s", a.ID.Short(), safetext.List(paths)).
				Next("put those paths back as they were first; %s", byHand)
		}
		return err
	}
	edits := taken.Remaining(a)
	changes, conflicts, err := t.editsToGiveBack(ctx, tree, edits, taken)
	if err != nil {
		return plan{}, err
	}
	// Nobody should have to take back what is applied or committed to get the rest.
	if len(conflicts) > 0 && !partly && !t.committed(ctx, tree, conflicts) {
		return plan{}, overwrites(conflicts, nil)
	} else if len(conflicts) > 0 && !slices.ContainsFunc(changes, func(c artifact.Change) bool { return c.Before != c.After }) {
		return plan{}, fault.From(overwrites(conflicts, nil)).
			Next("take what you need by hand, then run 'neutron restore --drop %s'; %s", a.ID.Short(), byHand)
	}
	deletedAlready := slices.DeleteFunc(edits.Paths(), func(path artifact.Path) bool {
		_, written := changes.Change(path)
		_, conflict := slices.BinarySearch(conflicts, path)
		return written || conflict
	})
	return plan{
		targets: func(scratch string) ([]target, error) { return t.restoreTargets(ctx, a, taken, changes, scratch) },
		confirm: func() error {
			if err := overwrites(tree.ModifiedPaths(ctx, changes)); err != nil {
				return err
			}
			return t.keepStripped(ctx, changes)
		},
		claim: func() error {
			if len(deletedAlready) == 0 {
				return nil
			}
			return t.markRestored(deletedAlready)
		},
		last: nothing,
	}, tree.CheckContainment(ctx, changes)
}

// committed reports whether the files are as HEAD has them.
func (t *transaction) committed(ctx context.Context, tree *worktree.Tree, paths []artifact.Path) bool {
	head, headErr := t.repo.Head()
	found, err := tree.Capture(ctx, paths)
	return headErr == nil && err == nil && !slices.ContainsFunc(paths, func(path artifact.Path) bool {
		entry, err := t.repo.FileAt(head.Tree, path)
		return err != nil || entry != found[path]
	})
}

// markRestored notes that edits have been given back, and forgets the files once
// all have. It is safe to repeat.
func (t *transaction) markRestored(paths []artifact.Path) error {
	taken, err := t.keeper.Taken(t.artifact)
	if fault.Is(err, fault.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	a, err := t.load(t.artifact)
	if err != nil {
		return err
	}
	taken.Restored = slices.Compact(slices.Sorted(slices.Values(append(taken.Restored, paths...))))
	if len(taken.Remaining(a).Changes) == 0 {
		return t.keeper.DropTaken(t.artifact)
	}
	return t.keeper.KeepTaken(taken, t.now())
}

func rawFile(taken *refs.Taken, path artifact.Path) (refs.RawFile, bool) {
	at, found := slices.BinarySearchFunc(taken.Files, path, func(f refs.RawFile, p artifact.Path) int { return cmp.Compare(f.Path, p) })
	if !found {
		return refs.RawFile{}, false
	}
	return taken.Files[at], true
}

// editsToGiveBack merges the edits onto the files as they are now: those may
// have moved on, or have had a part of the edits applied.
func (t *transaction) editsToGiveBack(ctx context.Context, tree *worktree.Tree, a *artifact.Manifest, taken *refs.Taken) (changes artifact.Changes, conflicts []artifact.Path, err error) {
	moved, err := tree.ModifiedPaths(ctx, a.Changes)
	if err != nil {
		return nil, nil, err
	}
	found, err := tree.Capture(ctx, moved)
	if err != nil {
		return nil, nil, err
	}
	batch := t.repo.NewBatch()
	for _, edit := range a.Changes {
		now, hasMoved := found[edit.Path]
		if !hasMoved {
			changes = append(changes, edit)
			continue
		}
		merged, err := t.repo.MergeFile(ctx, git.EntryOf(edit.Before), now, git.EntryOf(edit.After))
		raw, _ := rawFile(taken, edit.Path)
		change := artifact.Change{Path: edit.Path, After: edit.After}
		switch {
		case errors.Is(err, git.ErrConflict):
			conflicts = append(conflicts, edit.Path)
			continue
		case err != nil:
			return nil, nil, err
		case !merged.Exists() && !now.Exists():
			continue
		case merged.Entry == git.EntryOf(edit.After):
		case raw.Content.Digest != edit.After.Digest && t.isFiltered(ctx, edit.Path): // a merge would lack what the filter strips
			conflicts = append(conflicts, edit.Path)
			continue
		case merged.Data != nil:
			change.After, err = batch.Stream(merged.Mode, int64(len(merged.Data)), git.FromBytes(merged.Data))
		default:
			change.After, err = t.repo.ContentOf(merged.Entry)
		}
		if err == nil {
			change.Before, err = t.repo.ContentOf(now)
		}
		if err != nil {
			return nil, nil, err
		}
		changes = append(changes, change)
	}
	return changes, conflicts, t.repo.StoreObjects(batch)
}

func (t *transaction) isFiltered(ctx context.Context, path artifact.Path) bool {
	conversions, err := t.repo.Filters().Conversions(ctx, []artifact.Path{path})
	return err != nil || conversions[path].Filter != ""
}

// restoreTargets gives the very bytes that were taken, unless they had to be merged.
func (t *transaction) restoreTargets(ctx context.Context, a *refs.Artifact, taken *refs.Taken, changes []artifact.Change, scratch string) ([]target, error) {
	targets := make([]target, len(changes))
	var merged []artifact.Change
	var at []int
	for i, change := range changes {
		targets[i] = target{path: change.Path, was: change.Before.Mode}
		if edit, _ := a.Change(change.Path); edit.After != change.After {
			merged, at = append(merged, change), append(at, i)
		} else if raw, found := rawFile(taken, change.Path); found {
			targets[i].is, targets[i].perm = raw.Content.Mode, raw.Perm
			targets[i].write = func(w io.Writer) error { return t.store.CopyContent(w, raw.Content) }
		}
	}
	if len(merged) == 0 {
		return targets, nil
	}
	rendered, err := t.render(ctx, merged, scratch, nothing)
	for i, target := range rendered {
		targets[at[i]] = target
	}
	return targets, err
}
