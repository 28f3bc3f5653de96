package apply

import (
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
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/refs"
)

// clearLeftovers removes staging directories that no journal describes. Any
// old file in one may be the only copy, so those are set aside.
func (co *lockedCheckout) clearLeftovers() (keptIn string, err error) {
	if err := disk.RemoveAll(co.files, co.state.Join(string(prepared)+".new")); err != nil {
		return "", err
	}
	for _, dir := range []disk.Place{co.state.Join(stagingName), co.inTree(artifact.Path(co.stagingInTree()))} {
		kept, err := co.setAside(dir, nil)
		if err == nil {
			err = disk.RemoveAll(co.files, dir)
		}
		if err != nil {
			return keptIn, err
		}
		if kept != "" {
			keptIn = kept
		}
	}
	return keptIn, nil
}

const keptPrefix = "neutron-kept-"

// newKeptDir names a directory that FindKept will find. It does not make it.
func newKeptDir(parent disk.Place) disk.Place { return parent.Join(keptPrefix + record.Random()[:8]) }

// FindKept returns the directories in which an apply or a recovery has set files aside.
func FindKept(store *refs.Store) (dirs []string) {
	f := host.filesOf(store.Git())
	for _, parent := range []disk.Place{f.state, f.inTree(".")} {
		entries, _ := f.files.ReadDir(parent)
		for _, entry := range entries {
			if entry.IsDir() && strings.HasPrefix(entry.Name(), keptPrefix) {
				dirs = append(dirs, parent.Join(entry.Name()).String())
			}
		}
	}
	return dirs
}

// setAside moves the old files of a staging directory to a new directory beside
// it, under their own paths if steps is given. It returns that directory, or
// "" if there were none.
func (co *lockedCheckout) setAside(staging disk.Place, steps []step) (string, error) {
	entries, err := co.files.ReadDir(staging)
	if disk.IsAbsent(err) {
		return "", nil
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), oldPrefix) })
	if err != nil || len(entries) == 0 {
		return "", err
	}
	kept := newKeptDir(staging.Parent())
	changed := []disk.Place{staging, kept.Parent()}
	for _, entry := range entries {
		name := artifact.Path(entry.Name())
		if i, err := record.Number(strings.TrimPrefix(entry.Name(), oldPrefix)); err == nil && i < int64(len(steps)) {
			name = steps[i].path
		}
		inside := artifact.Path(kept.Path) + "/" + name
		for parent := range inside.Parents() {
			dir := disk.Place{Base: kept.Base, Path: string(parent)}
			if err := co.files.Mkdir(dir); err == nil {
				changed = append(changed, dir)
			} else if !errors.Is(err, fs.ErrExist) {
				return "", err
			}
		}
		if err := co.files.Move(staging.Join(entry.Name()), kept.Join(string(name))); err != nil {
			return "", err
		}
	}
	return kept.String(), co.files.Sync(changed...)
}

// backUpStripped copies the files from which a clean filter strips something, such
// as a notebook's outputs, to a kept directory. No check can see that
// part, and replacing the file would lose it.
func (t *transaction) backUpStripped(ctx context.Context, changes []artifact.Change) error {
	converted := map[artifact.Path]image{}
	for i, change := range changes {
		if before := t.steps[i].before; before.kind == fileImage && before.digest != change.Before.Digest {
			converted[change.Path] = before
		}
	}
	conversions, err := t.repo.Filters().Conversions(ctx, slices.Sorted(maps.Keys(converted)))
	if err != nil {
		return err
	}
	var filtered []git.File
	for _, change := range changes {
		if filter := conversions[change.Path].Filter; filter != "" && filter != "lfs" { // LFS strips nothing
			filtered = append(filtered, git.File{Path: change.Path, Entry: git.EntryOf(change.Before)})
		}
	}
	if len(filtered) == 0 {
		return nil
	}
	fresh := t.stagingDir().Join("scratch/before")
	_ = t.repo.Filters().Checkout(ctx, filtered, fresh.String()) // a file that it fails to write is backed up
	kept := newKeptDir(t.state)
	for _, file := range filtered {
		if checkedOut, err := t.imageOf(fresh.Join(string(file.Path))); err == nil && checkedOut.digest == converted[file.Path].digest {
			continue
		}
		if err := t.copyAside(file.Path, converted[file.Path].perm, kept); err != nil {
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
