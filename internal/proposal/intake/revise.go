package intake

import (
	"context"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/worktree"
)

// DeltasOf returns a proposal's changes in the form that Replay takes.
func DeltasOf(changes []artifact.Change) []git.Delta {
	deltas := make([]git.Delta, len(changes))
	for i, change := range changes {
		deltas[i] = git.Delta{Path: change.Path, Before: git.EntryOf(change.Before), After: git.EntryOf(change.After)}
	}
	return deltas
}

// Rework returns the changes with their results read from files, which hold
// the repository form. Those that no longer change anything are left out.
func (r *Reader) Rework(ctx context.Context, changes []artifact.Change, files map[artifact.Path]string) ([]artifact.Change, error) {
	base, want := worktree.Entries{}, map[artifact.Path]wanted{}
	for _, change := range changes {
		base[change.Path], want[change.Path] = git.EntryOf(change.Before), stored(git.EntryOf(change.After))
		if name, edited := files[change.Path]; edited {
			in, err := openInput(ctx, name, nil, artifact.MaxFileBytes)
			if err != nil {
				return nil, err
			}
			defer in.close()
			want[change.Path] = wanted{mode: change.After.Mode, size: in.size, open: in.open}
		}
	}
	return r.changes(ctx, base, want)
}
