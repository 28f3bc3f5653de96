package draft

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/internal/worktree"
)

// OpenRepo opens the repository that the draft's command sees.
func (d *Draft) OpenRepo(ctx context.Context) (*git.Repo, error) { return d.copy().OpenDraftRepo(ctx) }

// readOwnHistory takes the commits from the draft's own repository, and looks there for work that the draft's
// files do not show. The command may have removed that repository's objects, which leaves nothing to find.
// Any other damage is an error.
func (d *Draft) readOwnHistory(ctx context.Context, start git.Commit, state worktree.State, work *Work) error {
	own, err := d.OpenRepo(ctx)
	if err != nil {
		if _, statErr := os.Lstat(filepath.Join(d.Dir, ".git", "objects")); errors.Is(statErr, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	defer own.Close()
	head, err := own.Head()
	if err != nil {
		return err
	}
	// One part that cannot be read must not hide the others, or a proposal would lose its commits' messages.
	var commitsErr error
	if head.ID != "" && head.ID != start.ID {
		work.Commits, commitsErr = own.ReadRange(ctx, start.ID, head.ID)
	}
	unmerged, refsErr := d.unmergedRefs(own, head.ID)
	if len(unmerged) > 0 {
		work.NotProposed = append(work.NotProposed, "commits on "+safetext.List(unmerged))
	}
	linked, linkedErr := os.ReadDir(filepath.Join(own.CommonDir, "worktrees"))
	if len(linked) > 0 {
		work.NotProposed = append(work.NotProposed, "a linked working tree")
	} else if disk.IsAbsent(linkedErr) {
		linkedErr = nil
	}
	ignored, indexErr := d.addedButIgnored(ctx, own, start, state)
	if len(ignored) > 0 {
		work.NotProposed = append(work.NotProposed, "the added but ignored "+safetext.List(ignored))
	}
	return cmp.Or(commitsErr, refsErr, linkedErr, indexErr)
}

// addedButIgnored returns the ignored files that were added to the draft's index, whether committed or not.
func (d *Draft) addedButIgnored(ctx context.Context, own *git.Repo, start git.Commit, state worktree.State) (ignored []artifact.Path, err error) {
	added, err := own.Staged(ctx, start.Tree)
	if err != nil {
		return nil, err
	}
	for _, delta := range added {
		info, err := os.Lstat(filepath.Join(d.Dir, string(delta.Path)))
		if delta.After.Exists() && !state.At(delta.Path).Exists() && err == nil && !info.IsDir() {
			ignored = append(ignored, delta.Path)
		}
	}
	return ignored, nil
}

// unmergedRefs returns the branches, tags, stash and detached heads whose commits were made in the draft and
// are not known to be ancestors of its HEAD.
func (d *Draft) unmergedRefs(own *git.Repo, head artifact.ObjectID) (unmerged []git.RefName, err error) {
	tips, err := own.Refs("refs/heads", "refs/tags", "refs/stash")
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(tips))
	reflog, err := os.ReadFile(filepath.Join(own.Dir, "logs", "HEAD"))
	if err != nil && !disk.IsAbsent(err) {
		return nil, err
	}
	for line := range strings.Lines(string(reflog)) {
		if id, _, _ := strings.Cut(line, " "); strings.Contains(line, "\tcheckout: moving from "+id+" ") {
			name := git.RefName("the detached " + artifact.ObjectID(id).Short())
			tips[name], names = artifact.ObjectID(id), append(names, name)
		}
	}
	for _, name := range names {
		if inCheckout, err := d.repo.Has(tips[name]); err != nil {
			return nil, err
		} else if inCheckout {
			continue
		}
		// Git fails on a tag of a blob, for one. Naming such a ref keeps the draft, as an error would.
		if merged, err := own.IsAncestor(tips[name], head); err != nil || !merged {
			unmerged = append(unmerged, name)
		}
	}
	return unmerged, nil
}

// Import copies the blobs of changes that were committed in the draft's own
// repository to the checkout's.
func (d *Draft) Import(own *git.Repo, deltas []git.Delta) error {
	batch := d.repo.NewBatch()
	for _, delta := range deltas {
		for _, side := range []git.Entry{delta.Before, delta.After} {
			if !side.Exists() || side.Mode == artifact.Submodule {
				continue
			}
			if has, err := d.repo.Has(side.ID); err != nil {
				return err
			} else if has {
				continue
			}
			size, err := own.BlobSize(side.ID)
			if err == nil {
				_, err = batch.Stream(side.Mode, size, func() (io.ReadCloser, error) { return own.OpenBlob(side.ID, size) })
			}
			if err != nil {
				return err
			}
		}
	}
	return d.repo.StoreObjects(batch)
}
