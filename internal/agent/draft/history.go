package draft

import (
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/worktree"
)

// OpenRepo opens the repository that the draft's command sees.
func (d *Draft) OpenRepo(ctx context.Context) (*git.Repo, error) { return d.copy().OpenDraftRepo(ctx) }

// readOwnHistory takes the commits from the draft's own repository, and looks there for work that the draft's
// files do not show. It ignores errors, because the command may have damaged that repository.
func (d *Draft) readOwnHistory(ctx context.Context, base git.Commit, state worktree.State, work *Work) {
	own, err := d.OpenRepo(ctx)
	if err != nil {
		return
	}
	defer own.Close()
	head, _ := own.Head()
	if unmerged := d.unmergedRefs(own, head.ID); len(unmerged) > 0 {
		work.NotProposed = append(work.NotProposed, "commits on "+safetext.List(unmerged))
	}
	if linked, _ := os.ReadDir(filepath.Join(own.CommonDir, "worktrees")); len(linked) > 0 {
		work.NotProposed = append(work.NotProposed, "a linked working tree")
	}
	start, err := d.repo.FirstParent(base)
	if err != nil {
		return
	}
	if head.ID != "" && head.ID != start.ID {
		work.Commits, _ = own.ReadRange(ctx, start.ID, head.ID)
	}
	added, _ := own.Staged(ctx, start.Tree) // committed or not
	var ignored []artifact.Path
	for _, delta := range added {
		info, err := os.Lstat(filepath.Join(d.Dir, string(delta.Path)))
		if delta.After.Exists() && !state.At(delta.Path).Exists() && err == nil && !info.IsDir() {
			ignored = append(ignored, delta.Path)
		}
	}
	if len(ignored) > 0 {
		work.NotProposed = append(work.NotProposed, "the added but ignored "+safetext.List(ignored))
	}
}

// unmergedRefs returns the branches, tags, stash and detached heads whose commits were made in the draft and
// are not ancestors of its HEAD.
func (d *Draft) unmergedRefs(own *git.Repo, head artifact.ObjectID) []git.RefName {
	tips, _ := own.Refs("refs/heads", "refs/tags", "refs/stash")
	names := slices.Sorted(maps.Keys(tips))
	reflog, _ := os.ReadFile(filepath.Join(own.Dir, "logs", "HEAD"))
	for line := range strings.Lines(string(reflog)) {
		if id, _, _ := strings.Cut(line, " "); tips != nil && strings.Contains(line, "\tcheckout: moving from "+id+" ") {
			name := git.RefName("the detached " + artifact.ObjectID(id).Short())
			tips[name], names = artifact.ObjectID(id), append(names, name)
		}
	}
	return slices.DeleteFunc(names, func(name git.RefName) bool {
		if d.repo.Has(tips[name]) {
			return true
		}
		merged, _ := own.IsAncestor(tips[name], head)
		return merged
	})
}

// Import copies the blobs of changes that were committed in the draft's own
// repository to the checkout's.
func (d *Draft) Import(own *git.Repo, deltas []git.Delta) error {
	batch := d.repo.NewBatch()
	for _, delta := range deltas {
		for _, side := range []git.Entry{delta.Before, delta.After} {
			if !side.Exists() || side.Mode == artifact.Submodule || d.repo.Has(side.ID) {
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
