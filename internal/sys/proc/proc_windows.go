package proc

import (
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Detach starts cmd in its own process group, where Ctrl-C does not reach it.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func terminate(p *os.Process) error { return p.Kill() }

// Tether does nothing here, where children inherit no locks.
func Tether(string) (release func()) { return func() {} }

// AwaitTethered returns at once.
func AwaitTethered(string, time.Duration) {}
