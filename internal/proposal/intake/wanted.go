package intake

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/worktree"
)

// wanted is what a source says a path should hold: nothing, a stored blob, or
// content to be stored.
type wanted struct {
	mode   artifact.Mode
	object artifact.ObjectID
	size   int64
	open   func() (io.ReadCloser, error)
	onDisk bool // the content is in working-tree form
}

func stored(entry git.Entry) wanted { return wanted{mode: entry.Mode, object: entry.ID} }

func allStored(entries worktree.Entries) map[artifact.Path]wanted {
	want := make(map[artifact.Path]wanted, len(entries))
	for path, entry := range entries {
		want[path] = stored(entry)
	}
	return want
}

func withContent(mode artifact.Mode, content string) wanted {
	open := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }
	return wanted{mode: mode, size: int64(len(content)), open: open}
}

// put records what is wanted at a path, and refuses a path that is named twice.
func put(want map[artifact.Path]wanted, path artifact.Path, w wanted) error {
	if _, twice := want[path]; twice {
		return fault.New(fault.ContainmentFailed, "%s is named twice", path).Next("name each path once")
	}
	want[path] = w
	return nil
}

// captureBase returns what is at the wanted paths now, and gives new content the
// mode of the file that it replaces.
func (r *Reader) captureBase(ctx context.Context, want map[artifact.Path]wanted) (worktree.Entries, error) {
	paths := slices.Sorted(maps.Keys(want))
	base, err := r.Tree.Capture(ctx, paths)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		switch w, now := want[path], base[path]; {
		case w.open == nil && !now.Exists():
			return nil, cmp.Or(r.Tree.CheckReadable(path), error(fault.New(fault.NotFound, "there is no file %s to delete", path).
				Next("name each file by its path from the root; a directory goes when its files do")))
		case w.open != nil && now.Mode == artifact.Symlink:
			target, err := r.Repo.ReadBlob(now.ID, artifact.MaxFileBytes)
			return nil, cmp.Or(err, error(fault.New(fault.ContainmentFailed, "%s is a symlink to %s", path, artifact.Path(target)).
				Next("set the file that it points to, or change the link with a patch")))
		case w.open != nil && now.Exists():
			w.mode = now.Mode
			want[path] = w
		}
	}
	return base, nil
}
