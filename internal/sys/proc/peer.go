package proc

import (
	"cmp"
	"fmt"
	"os"
	"syscall"
)

// Peer returns the pid at the other end of a Unix socket, on the kernel's word.
// It refuses a process of another user.
func Peer(conn syscall.Conn) (pid int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var uid int
	controlErr := raw.Control(func(socket uintptr) { pid, uid, err = peerOf(int(socket)) })
	if err = cmp.Or(controlErr, err); err == nil && uid != os.Geteuid() {
		err = fmt.Errorf("process %d belongs to another user", pid)
	}
	return pid, err
}
