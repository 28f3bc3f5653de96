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

// restore runs the steps of a restore, in order.
func (t *transaction) restore(ctx context.Context, tree *worktree.Tree, a *refs.Artifact, partly bool) error {
	taken, err := t.keeper.Taken(a.ID)
	if err != nil {
		return err
	}
	changes, deletedAlready, err := t.planRestore(ctx, tree, a, taken, partly)
	if err != nil {
		return err
	}
	if err := tree.CheckContainment(ctx, changes); err != nil {
		return err
	}

	// Stage the edits, and confirm that the files they replace are the ones they were merged with.
	if err := t.createStagingDir(); err != nil {
		return err
	}
	targets, err := t.restoreTargets(ctx, a, taken, changes)
	if err != nil {
		return err
	}
	if err := t.stageFiles(ctx, targets); err != nil {
		return err
	}
	if modified, err := tree.ModifiedPaths(ctx, changes); len(modified) > 0 {
		return errOverwrites(taken, modified)
	} else if err != nil {
		return err
	}
	if err := t.backUpStripped(ctx, changes); err != nil {
		return err
	}

	if err := t.writeJournal(ctx); err != nil {
		return err
	}
	if len(deletedAlready) > 0 {
		if err := t.markRestored(deletedAlready); err != nil {
			return err
		}
	}
	if err := t.writeAndVerify(ctx); err != nil {
		return err
	}
	return t.publish()
}

// planRestore returns the changes to write, and the paths that the edits delete
// and that are gone already.
func (t *transaction) planRestore(ctx context.Context, tree *worktree.Tree, a *refs.Artifact, taken *refs.Taken, partly bool) (artifact.Changes, []artifact.Path, error) {
	// Without linked worktrees, a different id only means that this checkout was moved.
	if linked, _ := os.ReadDir(filepath.Join(t.repo.CommonDir, "worktrees")); taken.Checkout != t.checkout.ID && len(linked) > 0 {
		return nil, nil, fault.New(fault.RootMismatch, "%s was taken from another checkout, or this one was moved", a.ID.Short()).
			Next("restore it there; %s", whereKept(taken))
	}
	edits := taken.Remaining(a)
	changes, conflicts, err := t.mergeEdits(ctx, tree, edits, taken)
	switch {
	case err != nil:
		return nil, nil, err
	case len(conflicts) == 0:
	case !partly && !t.committed(ctx, tree, conflicts): // conflicts with commits are skipped, so that nobody must revert one to get the rest
		return nil, nil, errOverwrites(taken, conflicts)
	case !slices.ContainsFunc(changes, func(c artifact.Change) bool { return c.Before != c.After }):
		return nil, nil, errOverwrites(taken, conflicts).
			Next("take what you need by hand, then run 'neutron restore --drop %s'; %s", a.ID.Short(), whereKept(taken))
	}
	return changes, slices.DeleteFunc(edits.Paths(), func(path artifact.Path) bool {
		_, written := changes.Change(path)
		_, conflict := slices.BinarySearch(conflicts, path)
		return written || conflict
	}), nil
}

func whereKept(taken *refs.Taken) string {
	return "the files as they were taken are in the tree " + taken.Location() + ", which 'git show' and 'git archive' read"
}

func errOverwrites(taken *refs.Taken, paths []artifact.Path) *fault.Error {
	return fault.New(fault.ProjectStateMismatch, "restoring %s would overwrite later changes to %s", taken.Artifact.Short(), safetext.List(paths)).
		Next("put those paths back as they were first; %s", whereKept(taken))
}

// committed reports whether the files match HEAD.
func (t *transaction) committed(ctx context.Context, tree *worktree.Tree, paths []artifact.Path) bool {
	head, headErr := t.repo.Head()
	found, err := tree.Capture(ctx, paths)
	return headErr == nil && err == nil && !slices.ContainsFunc(paths, func(path artifact.Path) bool {
		entry, err := t.repo.FileAt(head.Tree, path)
		return err != nil || entry != found[path]
	})
}

// markRestored records that paths were restored, and deletes the stored files once
// all are. It is safe to repeat.
func (t *transaction) markRestored(paths []artifact.Path) error {
	taken, err := t.keeper.Taken(t.artifact)
	if fault.Is(err, fault.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	a, err := t.readArtifact(t.artifact)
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

// mergeEdits merges the edits into the current files, which may have changed
// since the take, or have had a part of the edits applied.
func (t *transaction) mergeEdits(ctx context.Context, tree *worktree.Tree, a *artifact.Manifest, taken *refs.Taken) (changes artifact.Changes, conflicts []artifact.Path, err error) {
	modified, err := tree.ModifiedPaths(ctx, a.Changes)
	if err != nil {
		return nil, nil, err
	}
	found, err := tree.Capture(ctx, modified)
	if err != nil {
		return nil, nil, err
	}
	batch := t.repo.NewBatch()
	for _, edit := range a.Changes {
		now, isModified := found[edit.Path]
		if !isModified {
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

// restoreTargets uses the exact bytes that were taken, except for files that had to be merged.
func (t *transaction) restoreTargets(ctx context.Context, a *refs.Artifact, taken *refs.Taken, changes []artifact.Change) ([]target, error) {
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
	rendered, err := t.render(ctx, merged, nothing)
	for i, target := range rendered {
		targets[at[i]] = target
	}
	return targets, err
}
