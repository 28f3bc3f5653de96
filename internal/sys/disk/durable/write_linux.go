package durable

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// StartWriting starts writeback of a file's data, so that later syncs of several files wait only once. It
// makes nothing durable.
func StartWriting(file *os.File) {
	_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}

// SyncFileSystem syncs the whole file system that holds dir. It returns false for a kind that may report
// success without syncing, such as FUSE.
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
