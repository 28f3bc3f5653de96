package durable

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// StartWriting sends a file's data on its way, so that the syncs of several
// files that follow have one wait between them. It makes nothing durable.
func StartWriting(file *os.File) {
	_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}

// SyncFileSystem makes everything durable on the file system that holds dir, and
// reports whether it can. Other kinds, such as FUSE, answer without having done it.
func SyncFileSystem(dir string) (done bool, err error) {
	file, err := os.Open(dir)
	if err != nil {
		return false, err
	}
	defer file.Close()
	var stat unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &stat) != nil || !reportsWriteErrors() {
		return false, nil
	}
	switch uint32(stat.Type) { // its type differs by architecture
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC:
		return true, os.NewSyscallError("syncfs", unix.Syncfs(int(file.Fd())))
	}
	return false, nil
}

// reportsWriteErrors is false before Linux 5.17, whose syncfs could return
// success for data or metadata that was never written.
func reportsWriteErrors() bool {
	var name unix.Utsname
	var major, minor int
	if unix.Uname(&name) != nil {
		return false
	}
	_, err := fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	return err == nil && (major > 5 || major == 5 && minor >= 17)
}
