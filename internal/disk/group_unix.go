//go:build unix

package disk

import (
	"io/fs"
	"os"
	"syscall"
)

// InheritGroup implements FS.
func (files OS) InheritGroup(p, destination Place) {
	for dir := destination.Parent(); ; dir = dir.Parent() {
		info, err := files.Lstat(dir)
		if err != nil && dir.Path != "." {
			continue // it will be made, and inherit from the one above
		}
		if err == nil && info.Mode()&fs.ModeSetgid != 0 {
			group := int(info.Sys().(*syscall.Stat_t).Gid)
			// Only a member may give a file to a group; anyone else's keeps theirs.
			_ = in("chown", p, func(dir *os.Root, name string) error { return dir.Lchown(name, -1, group) })
		}
		return
	}
}
