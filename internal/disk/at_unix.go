//go:build linux || darwin

package disk

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/neutron/neutron/internal/record"
)

func renameAt(fromDir *os.File, from Place, toDir *os.File, to Place, replace bool) error {
	oldFD, oldName, newFD, newName := int(fromDir.Fd()), path.Base(from.Path), int(toDir.Fd()), path.Base(to.Path)
	if !replace {
		err := renameExclusive(oldFD, oldName, newFD, newName)
		if !errors.Is(err, unix.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		if err := refuseExisting(to); err != nil {
			return err
		}
	}
	return unix.Renameat(oldFD, oldName, newFD, newName)
}

// removeDir, unlike os.Root's Remove, cannot delete a file.
func removeDir(dir *os.Root, name string) error {
	handle, err := dir.Open(".")
	if err != nil {
		return err
	}
	defer handle.Close()
	return unix.Unlinkat(int(handle.Fd()), name, unix.AT_REMOVEDIR)
}

// CanRename implements FS.
func (OS) CanRename(a, b string) bool {
	device := func(info fs.FileInfo) uint64 { return uint64(info.Sys().(*syscall.Stat_t).Dev) } //nolint:unconvert // its type differs by system
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA != nil || errB != nil || device(infoA) != device(infoB) {
		return false
	}
	// Two mounts of one device refuse too, even for a name that is not there.
	name := "/" + record.Random()
	return !errors.Is(unix.Rename(a+name, b+name), unix.EXDEV)
}
