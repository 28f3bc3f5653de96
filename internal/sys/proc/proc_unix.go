//go:build unix

package proc

import (
	"os"
	"os/exec"
	"syscall"
)

// Detach starts cmd without a terminal: Ctrl-C does not reach it, and it
// cannot prompt.
func Detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

func terminate(p *os.Process) error { return p.Signal(syscall.SIGTERM) }
