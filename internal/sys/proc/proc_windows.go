package proc

import (
	"os"
	"os/exec"
	"syscall"
)

// Detach starts cmd in its own process group, where Ctrl-C does not reach it.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func terminate(p *os.Process) error { return p.Kill() }
