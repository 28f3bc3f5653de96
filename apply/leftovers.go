package apply

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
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
