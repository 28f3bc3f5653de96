// Package intake turns the sources of a proposal into one list of changes,
// with their content stored in repository form.
package intake

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/worktree"
)

// Reader reads sources against one working tree.
type Reader struct {
	Repo *git.Repo
	Tree *worktree.Tree
	Head git.Commit

	Message string   // what the source offers as the proposal's message
	Notes   []string // what was repaired or left out, for the user
}

// changes stores what is wanted and compares it with the entries that are there.
func (r *Reader) changes(ctx context.Context, base worktree.Entries, want map[artifact.Path]wanted) (artifact.Changes, error) {
	changes, err := r.planChanges(base, want)
	if err != nil {
		return nil, err
	}
	batch := r.Repo.NewBatch()
	task := r.Repo.Progress.Start("Reading files", len(changes))
	defer task.Done()
	for i := range changes {
		task.Step()
		change, w := &changes[i], want[changes[i].Path]
		if change.Before, err = r.Repo.ContentOf(base[change.Path]); err != nil {
			return nil, err
		}
		if w.open == nil {
			change.After, err = r.Repo.ContentOf(git.Entry{Mode: w.mode, ID: w.object})
		} else if change.After, err = batch.Stream(w.mode, w.size, w.open); err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return nil, err
		}
	}
	if err := r.Repo.StoreObjects(batch); err != nil {
		return nil, err
	}
	if err := r.convert(ctx, changes, want); err != nil {
		return nil, err
	}
	changes = slices.DeleteFunc(changes, func(c artifact.Change) bool { return c.Before == c.After })
	return changes, cmp.Or(validate(changes), r.checkLinks(changes))
}

// ErrNoChange is the refusal of a source that changes nothing.
var ErrNoChange = artifact.Changes{}.Validate()

func validate(changes artifact.Changes) error {
	if len(changes) == 0 {
		return ErrNoChange
	}
	return changes.Validate()
}

// planChanges returns the changes with modes and sizes only, so that they can be refused before any content is
// read.
func (r *Reader) planChanges(base worktree.Entries, want map[artifact.Path]wanted) ([]artifact.Change, error) {
	var changes []artifact.Change
	for _, path := range slices.Sorted(maps.Keys(want)) {
		before, w := base[path], want[path]
		if w.open == nil && before == (git.Entry{Mode: w.mode, ID: w.object}) {
			continue
		}
		changes = append(changes, artifact.Change{
			Path:   path,
			Before: artifact.Content{Mode: before.Mode, Object: before.ID},
			After:  artifact.Content{Mode: w.mode, Object: w.object, Size: w.size},
		})
	}
	for i := range changes {
		for _, side := range []*artifact.Content{&changes[i].Before, &changes[i].After} {
			if side.Object == "" || side.Mode == artifact.Submodule || len(changes) > artifact.MaxChanges {
				continue
			}
			var err error
			if side.Size, err = r.Repo.BlobSize(side.Object); err != nil {
				return nil, err
			}
		}
	}
	if err := validate(changes); err != nil {
		return nil, err
	}
	for _, change := range changes {
		if err := r.Tree.CheckNotInSubmodule(change.Path); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

func (r *Reader) checkLinks(changes []artifact.Change) error {
	for _, change := range changes {
		if change.After.Mode != artifact.Symlink {
			continue
		}
		target, err := r.Repo.ReadBlob(change.After.Object, change.After.Size)
		if err != nil {
			return err
		}
		if slices.Contains(target, 0) {
			return fault.New(fault.InvalidInput, "the target of the symlink %s holds a NUL byte", change.Path).Next("correct the change")
		}
	}
	return nil
}
