package draft

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git/index"
	"github.com/neutron/neutron/internal/worktree"
)

// writeFiles checks a tree out in the slot, and reuses the spare's files if it can. conversion is the digest
// of the current attributes and conversion settings.
func (d *Draft) writeFiles(ctx context.Context, tree artifact.ObjectID, conversion artifact.Digest) error {
	// Git does not rewrite files when the conversion rules change, so the spare must have the same ones. If
	// the last command left the spare unusable, start afresh.
	written, _ := os.ReadFile(d.conversionFile())
	if artifact.Digest(written) == conversion && isRealDir(d.Dir) && d.reuse(ctx, tree) == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err := d.removeFiles(); err != nil {
		return err
	}
	if err := os.MkdirAll(d.Dir, 0o700); err != nil {
		return err
	}
	if err := d.copy().Reset(ctx, tree); err != nil {
		return err
	}
	return os.WriteFile(d.conversionFile(), []byte(conversion), 0o666)
}

func (d *Draft) reuse(ctx context.Context, tree artifact.ObjectID) error {
	// Clean before the reset, or an untracked .gitattributes would affect it.
	var cleaning errgroup.Group
	cleaning.Go(func() error { return d.copy().Clean(ctx, d.Carried) })
	tracked, err := d.copy().Index(ctx)
	cleaning.Go(func() error { return d.checkDirectories(tracked.Entries) })
	var modified []artifact.Path
	var complete bool
	if err == nil {
		modified, complete, err = worktree.Touched(ctx, d.copy().Repo, tracked)
	}
	for _, entry := range tracked.Entries { // git cleans nothing inside a submodule
		if entry.Mode == artifact.Submodule && !slices.Contains(d.Carried, entry.Path) {
			modified = append(modified, entry.Path)
		}
	}
	err = cmp.Or(cleaning.Wait(), err)
	if err == nil && complete && len(modified) == 0 && tracked.Tree == tree && !d.repo.Config.Bool("core.sparsecheckout", false) {
		return nil
	}
	for _, path := range modified { // git itself would miss a change within the second
		if err == nil {
			err = removeAll(filepath.Join(d.Dir, string(path)))
		}
	}
	if err != nil {
		return err
	}
	return d.copy().Reset(ctx, tree)
}

// checkDirectories refuses a spare in which a command has removed permissions from a directory. Git neither
// records nor resets the modes of directories.
func (d *Draft) checkDirectories(entries []index.Entry) error {
	seen := map[artifact.Path]bool{}
	for _, entry := range entries {
		for dir, _ := entry.Path.Split(); !seen[dir]; dir, _ = dir.Split() {
			seen[dir] = true
			if info, err := os.Lstat(filepath.Join(d.Dir, string(dir))); err == nil && info.IsDir() && info.Mode()&0o700 != 0o700 {
				return fmt.Errorf("%q: %w", dir, os.ErrPermission)
			}
		}
	}
	return nil
}
