package draft

import "golang.org/x/sys/unix"

// clone makes a file that shares its blocks with another.
func clone(from, to string) error { return unix.Clonefile(from, to, unix.CLONE_NOFOLLOW) }
