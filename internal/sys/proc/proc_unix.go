//go:build unix

package proc

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Detach starts cmd without a terminal: Ctrl-C does not reach it, and it
// cannot prompt.
func Detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

func terminate(p *os.Process) error { return p.Signal(syscall.SIGTERM) }

// Tether locks a file so that every child started before release inherits the lock, and keeps it if this
// process is killed. If the file cannot be locked, AwaitTethered does not wait.
func Tether(path string) (release func()) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CREAT, 0o666) // without O_CLOEXEC
	if err != nil {
		return func() {}
	}
	_ = syscall.Flock(fd, syscall.LOCK_SH|syscall.LOCK_NB)
	return func() {
		_ = syscall.Flock(fd, syscall.LOCK_UN) // for the children as well
		_ = syscall.Close(fd)
	}
}

// AwaitTethered waits until the children that inherited a killed process's Tether have exited, or until the
// timeout.
func AwaitTethered(path string, timeout time.Duration) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
			return
		}
		TestEvent("waiting-for-children")
	}
}
