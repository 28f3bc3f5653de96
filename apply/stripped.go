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

// backUpStripped copies the files from which a clean filter strips something, such
// as a notebook's outputs, to a kept directory. No check can see that
// part, and replacing the file would lose it.
func (t *transaction) backUpStripped(ctx context.Context, changes []artifact.Change) error {
	var converted []artifact.Path
	for i, change := range changes {
		if before := t.steps[i].before; before.kind == fileImage && before.digest != change.Before.Digest {
			converted = append(converted, change.Path)
		}
	}
	conversions, err := t.repo.Filters().Conversions(ctx, converted)
	if err != nil {
		return err
	}
	var filtered []git.File
	var images []image
	for i, change := range changes {
		if filter := conversions[change.Path].Filter; filter != "" && filter != "lfs" { // LFS strips nothing
			filtered = append(filtered, git.File{Path: change.Path, Entry: git.EntryOf(change.Before)})
			images = append(images, t.steps[i].before)
		}
	}
	if len(filtered) == 0 {
		return nil
	}
	fresh := t.stagingDir().Join("scratch/before")
	_ = t.repo.Filters().Checkout(ctx, filtered, fresh.String()) // a file that it fails to write is backed up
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
