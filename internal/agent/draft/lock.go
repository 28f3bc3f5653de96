package draft

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/sys/proc"
)

// Lock takes a kept draft for this process alone, until Unlock.
func (d *Draft) Lock(ctx context.Context) error {
	// Wait long enough for another process's call of Running, which holds the lock briefly.
	brief, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	id := d.Run
	if held, err := d.lock.TryLockContext(brief, 10*time.Millisecond); !held {
		if errors.Is(err, context.DeadlineExceeded) {
			err = fault.New(fault.TransactionConflict, "%s is still running", id).Next("wait for its command to end, or stop it")
		}
		return err
	}
	if !d.load() || d.Run != id {
		d.Unlock()
		return fault.New(fault.NotFound, "another process has just removed the draft %s", id).Next("see 'neutron draft list'")
	}
	if pid := d.orphanPID(); pid != 0 {
		d.Unlock()
		return fault.New(fault.TransactionConflict, "%s is still running, as process %d, though neutron was killed", id, pid).Next("wait for it to end, or stop it")
	}
	if !d.belongsElsewhere() {
		d.Address().Close() // what a killed run left behind
	}
	return nil
}

// Unlock releases the lock, and keeps the draft.
func (d *Draft) Unlock() { _ = d.lock.Close() }

// Running reports whether some process holds the draft, or works in it.
func (d *Draft) Running() bool {
	probe := flock.New(d.lock.Path())
	defer func() { _ = probe.Close() }()
	free, err := probe.TryRLock()
	return !free && err == nil || d.orphanPID() != 0
}

// RecordCommand records the command's process, which outlives the lock if neutron is killed. The file needs no
// sync, because no process survives a crash of the machine.
func (d *Draft) RecordCommand(pid int) {
	if id, err := proc.Identify(pid); err == nil {
		_ = os.WriteFile(d.commandFile(), fmt.Appendln(nil, id.PID, id.Start), 0o666)
	}
}

// orphanPID returns the pid of a command that is still at work in the draft, or 0.
func (d *Draft) orphanPID() int {
	var noted proc.Identity
	data, _ := os.ReadFile(d.commandFile())
	_, _ = fmt.Sscan(string(data), &noted.PID, &noted.Start)
	if now, err := proc.Identify(noted.PID); err != nil || now != noted {
		return 0
	}
	return noted.PID
}
