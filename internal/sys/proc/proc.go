// Package proc holds what differs between systems about child processes.
package proc

import (
	"context"
	"os/exec"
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
