package proc

import "golang.org/x/sys/unix"

// HideMemory keeps the user's other processes, such as a hook that this one starts,
// from reading its memory, and keeps that out of core dumps.
func HideMemory() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
