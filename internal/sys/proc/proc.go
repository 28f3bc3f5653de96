// Package proc holds what differs between systems about child processes.
package proc

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Command is exec.CommandContext for programs that clean up after themselves:
// cancelling asks the child to stop, and kills it only if it lingers.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Cancel = func() error { return terminate(cmd.Process) }
	cmd.WaitDelay = 2 * time.Second
	return cmd
}

// TestEvent is called at moments that leave no trace outside this process. Tests replace it, so that
// they can wait for such a moment.
var TestEvent = func(string) {}

// Identity names one process. A pid alone does not, since pids are reused.
type Identity struct {
	PID   int
	Start uint64 // in the system's own unit
}

// Identify returns the identity of the process that has a pid now.
func Identify(pid int) (Identity, error) {
	id, _, err := inspect(pid)
	return id, err
}

// Lineage yields a process and then its ancestors, as far as they can be read.
func Lineage(pid int) iter.Seq[Identity] {
	return func(yield func(Identity) bool) {
		var child Identity
		for pid > 0 {
			id, parent, err := inspect(pid)
			// A parent that started after its child is another process with a reused pid.
			if err != nil || child.PID != 0 && id.Start > child.Start || !yield(id) {
				return
			}
			child, pid = id, parent
		}
	}
}

// IsAncestorOf reports whether the process with the given pid is id or descends from it.
func (id Identity) IsAncestorOf(pid int) bool {
	for ancestor := range Lineage(pid) {
		if ancestor == id {
			return true
		}
	}
	return false
}

// Peer returns the pid that the kernel reports for the other end of a Unix socket. It refuses a process of
// another user.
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
