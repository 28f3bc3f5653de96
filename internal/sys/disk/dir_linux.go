package disk

import "golang.org/x/sys/unix"

// searchOnly opens a directory just to look names up in it.
const searchOnly = unix.O_PATH

func renameExclusive(oldFD int, oldName string, newFD int, newName string) error {
	return unix.Renameat2(oldFD, oldName, newFD, newName, unix.RENAME_NOREPLACE)
}

// enterPath opens a directory several levels down in one system call. On failure the caller walks the path name by
// name, which finds the error.
func (d directory) enterPath(path string) (directory, bool) {
	fd, err := unix.Openat2(int(d), path, &unix.OpenHow{
		Flags: searchOnly | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
	return directory(fd), err == nil
}
