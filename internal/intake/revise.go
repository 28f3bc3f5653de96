package intake

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/plain"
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

// Select returns the declared paths at or below the typed files and directories.
// It needs no working tree, and refuses a name that matches none.
func Select(repo *git.Repo, declared []artifact.Path, typed []string) ([]artifact.Path, error) {
	named := map[artifact.Path]bool{} // whether anything has matched
	scopes := make([]artifact.Path, len(typed))
	for i, name := range typed {
		if name = filepath.ToSlash(name); name == "." || strings.HasPrefix(name, "./") {
			name = repo.Here() + strings.TrimPrefix(name[1:], "/")
		} else if name == "" || name == "/" {
			return nil, fault.New(fault.InvalidInput, "%q is not a path in the project", name).Next("name a file or directory from the root")
		}
		scopes[i] = artifact.Path(artifact.Path(strings.TrimSuffix(name, "/")).Normalized())
		named[scopes[i]] = false
	}
	var selected []artifact.Path
	for _, path := range declared {
		normal, matches := artifact.Path(path.Normalized()), false
		for _, scope := range append(slices.Collect(normal.Parents()), normal, root) {
			if _, isNamed := named[scope]; isNamed {
				named[scope], matches = true, true
			}
		}
		if matches {
			selected = append(selected, path)
		}
	}
	for _, scope := range scopes {
		if !named[scope] {
			return nil, fault.New(fault.NotFound, "the proposal changes nothing at %s", scope).
				Next("it changes %s; names start at the root, unless they start with ./", plain.List(declared))
		}
	}
	return selected, nil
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
