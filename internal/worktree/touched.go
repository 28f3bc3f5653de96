package worktree

import (
	"context"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/git/index"
)

// Touched returns the tracked paths whose files are not as the index saw them,
// and whether that is sure to be all that have changed. It hashes nothing.
func Touched(ctx context.Context, repo *git.Repo, tracked index.Index) (paths []artifact.Path, sure bool, err error) {
	t := &Tree{repo: repo, index: tracked.Entries}
	if err := t.findDoubtful(ctx, tracked.Written); err != nil {
		return nil, false, err
	}
	dirs := newDirStack(repo.Root)
	defer dirs.close()
	for _, path := range t.doubtful {
		if entry := t.Tracked(path); entry.Mode != artifact.Submodule && !entry.SkipWorktree && !t.isAsIndexed(&entry, dirs) {
			paths = append(paths, path)
		}
	}
	return paths, len(paths) == len(t.doubtful), nil
}
