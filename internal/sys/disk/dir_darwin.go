package disk

import "golang.org/x/sys/unix"

// searchOnly opens a directory just to look names up in it.
const searchOnly = unix.O_RDONLY

func renameExclusive(oldFD int, oldName string, newFD int, newName string) error {
	return unix.RenameatxNp(oldFD, oldName, newFD, newName, unix.RENAME_EXCL)
}

func (d directory) enterPath(string) (directory, bool) { return d, false }
