package draft

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/neutron/neutron/internal/git"
)

// Release discards the draft's work, and keeps its files as a spare for the next run.
func (d *Draft) Release() error {
	if filesDir, err := d.filesDir(); err != nil || filesDir != d.Dir {
		return d.Drop() // no run would find the files again
	}
	return d.removeRecord()
}

func (d *Draft) removeRecord() error {
	return errors.Join(os.RemoveAll(d.recordFile()), d.unpin())
}

// Drop deletes the draft with its files.
func (d *Draft) Drop() error {
	// Remove the record first. With it, a half-deleted copy would look like a change that deletes files.
	if err := d.removeRecord(); err != nil || d.belongsElsewhere() {
		return err
	}
	return d.removeFiles()
}

func (d *Draft) removeFiles() error {
	if d.Dir == "" {
		return nil
	}
	err := errors.Join(os.RemoveAll(d.conversionFile()), os.RemoveAll(d.indexFile()), os.RemoveAll(d.indexFile()+".lock"), removeAll(d.Dir))
	if slot := filepath.Dir(d.Dir); err == nil && os.Remove(slot) == nil {
		_ = os.Remove(filepath.Dir(slot))
	}
	return err
}

// DropSpares deletes the copies that are kept for reuse, and returns their number.
func DropSpares(repo *git.Repo) (dropped int, err error) {
	all, err := slots(repo)
	for _, d := range all {
		if held, _ := d.lock.TryLock(); held && err == nil && !d.load() {
			if d.Dir, err = d.filesDir(); err == nil && isRealDir(d.Dir) {
				dropped, err = dropped+1, d.removeFiles()
			}
		}
		d.Unlock()
	}
	return dropped, err
}

// removeAll also removes read-only directories, such as Go's module cache.
func removeAll(dir string) error {
	if resolved(filepath.Dir(dir)) != filepath.Dir(dir) {
		return fmt.Errorf("%q is below a symlink; remove the symlink first", dir)
	}
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
