package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/internal/sys/parallel"
)

// This file is the only code that changes the working tree. It never
// overwrites a file: it renames the old one away and hashes it afterwards, so a
// concurrent edit is always detected and never lost.

func beforeSide(st step) image { return st.before }
func afterSide(st step) image  { return st.after }

// mismatchedPaths returns the paths whose files differ from one side of their step.
func (t *transaction) mismatchedPaths(side func(step) image) (paths []artifact.Path, err error) {
	// On a case-insensitive file system, a path that should be absent may resolve
	// to a file whose name differs only in case.
	aliases := map[string]bool{}
	if t.repo.Config.Bool("core.ignorecase", false) {
		for _, st := range t.steps {
			aliases[st.path.Folded()] = aliases[st.path.Folded()] || side(st).exists()
		}
	}
	images, err := parallel.MapMany(context.Background(), t.steps, func(st step) (image, error) { return t.imageOf(t.inTree(st.path)) })
	if err != nil {
		return nil, err
	}
	for i, st := range t.steps {
		if now, want := images[i], side(st); now != want && (want.exists() || !now.vacant() && !aliases[st.path.Folded()]) {
			paths = append(paths, st.path)
		}
	}
	return paths, nil
}

// writeAndVerify changes the working tree, and reads the result back. It first
// checks that no path has changed since it was staged, and that ctx is not
// cancelled. After that it ignores ctx.
func (t *transaction) writeAndVerify(ctx context.Context) error {
	if paths, err := t.mismatchedPaths(beforeSide); err != nil {
		return err
	} else if len(paths) > 0 {
		return errEditedMeanwhile(paths[0])
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := t.advance(executing); err != nil {
		return err
	}
	if err := t.write(); err != nil {
		return err
	}
	path, err := t.readBack()
	if err == nil && path != "" {
		return fmt.Errorf("%s changed while it was being written", path)
	}
	return err
}

// write makes every change, durably.
func (t *transaction) write() error {
	t.unwritten = false
	for i, st := range t.steps {
		if !st.after.exists() {
			if err := t.files.Move(t.inTree(st.path), t.oldFile(i)); err != nil {
				return err
			}
		}
	}
	if err := t.pruneDirectories(); err != nil {
		return err
	}
	for _, path := range t.make {
		if err := t.files.Mkdir(t.inTree(path)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if err := parallel.Each(parallel.Upto(len(t.steps)), t.place); err != nil {
		return err
	}
	return t.syncDirectories()
}

// place puts the new file of step i where the old one was.
func (t *transaction) place(i int) error {
	st := t.steps[i]
	if !st.after.exists() {
		return nil
	}
	if st.before.exists() {
		if err := t.files.Move(t.inTree(st.path), t.oldFile(i)); err != nil {
			return err
		}
	}
	return t.files.Move(t.newFile(i), t.inTree(st.path))
}

func (t *transaction) pruneDirectories() error {
	for _, dir := range slices.Backward(t.prune) {
		if err := t.removeIfEmpty(dir.path); err != nil {
			return err
		}
	}
	return nil
}

func (t *transaction) removeIfEmpty(dir artifact.Path) error {
	// "Not empty" is one of the errors that match fs.ErrExist.
	if err := t.files.Rmdir(t.inTree(dir)); !errors.Is(err, fs.ErrExist) && !disk.IsAbsent(err) {
		return err
	}
	return nil
}

// syncDirectories syncs every directory in which a name may have changed.
func (t *transaction) syncDirectories() error {
	changed := t.paths()
	candidates := map[disk.Place]bool{t.stagingDir(): true}
	for _, dir := range t.prune {
		changed = append(changed, dir.path)
		candidates[t.inTree(dir.path)] = true // for the mode that a rollback gave it
	}
	for _, path := range append(changed, t.make...) {
		candidates[t.inTree(path).Parent()] = true
	}
	var dirs []disk.Place
	for dir := range candidates {
		info, err := t.files.Lstat(dir)
		if err == nil && info.IsDir() {
			dirs = append(dirs, dir)
		} else if err != nil && !disk.IsAbsent(err) {
			return err
		}
	}
	return t.files.Sync(dirs...)
}

// readBack returns the first path whose new file is not the staged one, or whose
// old file is not the checked one. It returns "" if all match.
func (t *transaction) readBack() (artifact.Path, error) {
	if paths, err := t.mismatchedPaths(afterSide); err != nil {
		return "", err
	} else if len(paths) > 0 {
		return paths[0], nil
	}
	olds, err := parallel.MapMany(context.Background(), parallel.Upto(len(t.steps)), func(i int) (image, error) { return t.imageOf(t.oldFile(i)) })
	for i, st := range t.steps {
		if err != nil || olds[i] != st.before {
			return st.path, err
		}
	}
	return "", nil
}

// rollBack undoes whatever part of write has happened, durably. It acts on the
// files that it finds, so it can be interrupted and run again. It returns the
// paths that it could not restore, or left alone because someone has edited them.
func (t *transaction) rollBack() ([]artifact.Path, error) {
	left := map[artifact.Path]bool{}
	var failure error
	attempt := func(path artifact.Path, done bool, err error) {
		if failure = cmp.Or(failure, err); !done || err != nil {
			left[path] = true
		}
	}
	for i, st := range slices.Backward(t.steps) {
		if st.after.exists() {
			done, err := t.removeNew(i, st)
			attempt(st.path, done, err)
		}
	}
	for _, path := range slices.Backward(t.make) {
		attempt(path, true, t.removeIfEmpty(path))
	}
	for _, dir := range t.prune {
		attempt(dir.path, true, t.restoreDirectory(dir))
	}
	for i, st := range t.steps {
		if st.before.exists() && !left[st.path] {
			done, err := t.restoreOld(i, st)
			attempt(st.path, done, err)
		}
	}
	return slices.Sorted(maps.Keys(left)), cmp.Or(failure, t.syncDirectories())
}

// removeNew moves a file that write placed back into the staging directory.
func (t *transaction) removeNew(i int, st step) (done bool, err error) {
	staged, err := t.imageOf(t.newFile(i))
	if err != nil {
		return false, err
	}
	if !staged.exists() {
		now, err := t.imageOf(t.inTree(st.path))
		if err != nil || now.vacant() || now == st.before {
			return true, err
		}
		old, err := t.imageOf(t.oldFile(i))
		if err != nil || now != st.after || st.before.exists() && !old.exists() {
			return false, err
		}
		if err := t.files.Move(t.inTree(st.path), t.newFile(i)); disk.IsAbsent(err) {
			return false, nil // the staging directory is gone
		} else if err != nil {
			return false, err
		}
		if staged, err = t.imageOf(t.newFile(i)); err != nil {
			return false, err
		}
	}
	if staged == st.after {
		return true, nil
	}
	// Someone edited it just before the rename, so it goes back to the working tree.
	return false, t.files.Move(t.newFile(i), t.inTree(st.path))
}

func (t *transaction) restoreDirectory(dir directory) error {
	place := t.inTree(dir.path)
	err := t.files.Mkdir(place)
	if disk.IsAbsent(err) {
		return nil // a file is in the way, which restoreOld reports
	} else if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := t.files.Lstat(place)
	if err != nil || !info.IsDir() || info.Mode()&^fs.ModeType == dir.mode {
		return err
	}
	return t.files.Chmod(place, dir.mode)
}

// restoreOld returns the old file to its path.
func (t *transaction) restoreOld(i int, st step) (done bool, err error) {
	old, err := t.imageOf(t.oldFile(i))
	if err != nil {
		return false, err
	}
	now, err := t.imageOf(t.inTree(st.path))
	switch {
	case err != nil:
		return false, err
	case !old.exists(): // never moved, or back already, unless the staging directory was removed
		_, err := t.files.Lstat(t.stagingDir())
		if disk.IsAbsent(err) {
			return now == st.before, nil
		}
		return true, err
	case now.exists(): // someone, perhaps "git restore", has put a file there
		return now == old, nil
	}
	for parent := range st.path.Parents() {
		if err := t.files.Mkdir(t.inTree(parent)); err != nil && !errors.Is(err, fs.ErrExist) && !disk.IsAbsent(err) {
			return false, err
		}
	}
	err = t.files.Move(t.oldFile(i), t.inTree(st.path))
	if errors.Is(err, fs.ErrExist) || disk.IsAbsent(err) {
		return false, nil
	}
	return true, err
}
