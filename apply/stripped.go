package apply

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/sys/disk"
)

// keepStripped copies aside the files that hold more than Git knows of, such as
// a notebook's outputs, which a clean filter strips. No check can see that part,
// and replacing the file would lose it.
func (t *transaction) keepStripped(ctx context.Context, changes []artifact.Change) error {
	var unlikeBlob []artifact.Path
	for i, change := range changes {
		if before := t.steps[i].before; before.kind == fileImage && before.digest != change.Before.Digest {
			unlikeBlob = append(unlikeBlob, change.Path)
		}
	}
	conversions, err := t.repo.Filters().Conversions(ctx, unlikeBlob)
	if err != nil {
		return err
	}
	var filtered []git.File
	var images []image
	for i, change := range changes {
		if filter := conversions[change.Path].Filter; filter != "" && filter != "lfs" { // LFS strips nothing
			filtered, images = append(filtered, git.File{Path: change.Path, Entry: git.EntryOf(change.Before)}), append(images, t.steps[i].before)
		}
	}
	if len(filtered) == 0 {
		return nil
	}
	fresh := t.stagingDir().Join("scratch/before")
	_ = t.repo.Filters().Checkout(ctx, filtered, fresh.String()) // what it cannot produce is kept
	kept := newKeptDir(t.state)
	for i, file := range filtered {
		if checkedOut, err := t.imageOf(fresh.Join(string(file.Path))); err == nil && checkedOut.digest == images[i].digest {
			continue
		}
		if err := t.copyAside(file.Path, images[i].perm, kept); err != nil {
			return err
		}
		t.result.KeptIn = kept.String()
	}
	return nil
}

func (t *transaction) copyAside(path artifact.Path, perm fs.FileMode, dir disk.Place) error {
	target := dir.Join(string(path))
	if err := os.MkdirAll(filepath.Dir(target.String()), 0o777); err != nil {
		return err
	}
	file, err := t.files.Open(t.inTree(path))
	if err != nil {
		return err
	}
	defer file.Close()
	written := []disk.Place{target, t.state, dir}
	for parent := range path.Parents() {
		written = append(written, dir.Join(string(parent)))
	}
	return errors.Join(t.files.Create(target, perm, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	}), t.files.Sync(written...))
}
