//go:build !linux && !darwin

package disk

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// renameAt goes by name here. The caller has just walked to both directories
// and holds them open.
func renameAt(_ *os.File, from Place, _ *os.File, to Place, replace bool) error {
	if !replace {
		if err := refuseExisting(to); err != nil {
			return err
		}
	}
	return os.Rename(from.String(), to.String())
}

func removeDir(dir *os.Root, name string) error {
	if info, err := dir.Lstat(name); err == nil && !info.IsDir() {
		return syscall.ENOTDIR
	}
	return dir.Remove(name)
}

// CanRename implements FS.
func (OS) CanRename(a, b string) bool {
	return strings.EqualFold(filepath.VolumeName(a), filepath.VolumeName(b))
}
