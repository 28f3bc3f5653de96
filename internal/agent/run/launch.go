package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
)

// Launch is a command to start as a run's delegate.
type Launch struct {
	Address
	Command []string
	Dir     string
	Env     []string
	Stdout  *os.File
	// Started is told the command's pid, before the command can have been reaped.
	Started func(pid int)
}

// Exit is how a command ended.
type Exit struct {
	Status      int  // as a shell reports it
	Interrupted bool // it was asked to stop, whatever its status
	ByKeyboard  bool // Ctrl-C killed it
}

// Succeeded reports whether the command finished its work.
func (e Exit) Succeeded() bool { return e == Exit{} }

func (e Exit) String() string {
	if e.Interrupted {
		return "was interrupted"
	}
	return fmt.Sprintf("exited with status %d", e.Status)
}

// withheld lists the variables that the command does not inherit, because they lead to a key or to the real
// checkout.
var withheld = []string{"SSH_AUTH_SOCK", "SSH_AGENT_PID", "OLDPWD"}

// Wait runs the command on this process's terminal, and relays signals to it.
func (l Launch) Wait() (Exit, error) {
	cmd := exec.Command(l.Command[0], l.Command[1:]...)
	cmd.Dir, cmd.Stdin = l.Dir, os.Stdin
	cmd.Env = append(slices.DeleteFunc(git.WithoutLocation(l.Env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(withheld, name)
	}), "PWD="+l.Dir, idVariable+"="+string(l.ID), generationVariable+"="+l.Generation.String(), socketVariable+"="+l.Socket)
	finishOutput, err := connectOutput(cmd, l.Stdout)
	if err != nil {
		return Exit{}, err
	}
	defer finishOutput()

	signals := make(chan os.Signal, len(relayed))
	for _, sig := range relayed {
		if !signal.Ignored(sig) { // as under nohup, which holds for the command too
			signal.Notify(signals, sig)
		}
	}
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return Exit{}, cannotStart(l.Command[0], err)
	}
	l.Started(cmd.Process.Pid)
	defer func() { _ = cmd.Process.Release() }()
	type ending struct {
		status syscall.WaitStatus
		err    error
	}
	ended := make(chan ending, 1)
	go func() {
		status, err := await(cmd.Process)
		ended <- ending{status, err}
	}()
	for stopped := false; ; {
		select {
		case sig := <-signals:
			if !fromKeyboard(sig) {
				stopped = stopped || asksToStop(sig)
				_ = cmd.Process.Signal(sig)
			}
		case e := <-ended:
			switch {
			case e.err != nil:
				return Exit{Status: 1}, nil // it has run, so the draft must be kept
			case e.status.Signaled():
				sig := e.status.Signal()
				return Exit{128 + int(sig), true, sig == syscall.SIGINT && !stopped && fromKeyboard(sig)}, nil
			}
			return Exit{Status: e.status.ExitStatus(), Interrupted: stopped}, nil
		}
	}
}

func cannotStart(program string, err error) error {
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return fault.New(fault.NotFound, "there is no program %q on the PATH", program).Next("check its name, or install it")
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.NotFound, "the draft has no program %q, or its interpreter is missing", program).
			Next("if Git ignores it, bring it along, as in 'git config --add neutron.draftCopy node_modules'")
	}
	return fault.New(fault.InvalidInput, "cannot start %q: %w", program, err).Next("check that it is a program, and executable")
}
