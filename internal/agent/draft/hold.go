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

// Lock makes a kept draft this process's own, until Unlock.
func (d *Draft) Lock(ctx context.Context) error {
	// Long enough to outlast another process's Running.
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
		return fault.New(fault.NotFound, "the draft %s has just gone", id).Next("see 'neutron draft list'")
	}
	if pid := d.orphan(); pid != 0 {
		d.Unlock()
		return fault.New(fault.TransactionConflict, "%s is still running, as process %d, though neutron was killed", id, pid).Next("wait for it to end, or stop it")
	}
	if !d.belongsElsewhere() {
		d.Address().Close() // what a killed run left behind
	}
	return nil
}

// Unlock lets go of the draft, which stays as it is.
func (d *Draft) Unlock() { _ = d.lock.Close() }

// Running reports whether some process holds the draft, or works in it.
func (d *Draft) Running() bool {
	probe := flock.New(d.lock.Path())
	defer func() { _ = probe.Close() }()
	free, err := probe.TryRLock()
	return !free && err == nil || d.orphan() != 0
}

// NoteCommand notes the command's process, which outlives the lock if neutron
// is killed. No process outlives a crash of the machine, so this needs no sync.
func (d *Draft) NoteCommand(pid int) {
	if id, err := proc.Identify(pid); err == nil {
		_ = os.WriteFile(d.commandFile(), fmt.Appendln(nil, id.PID, id.Start), 0o666)
	}
}

// orphan returns the pid of a command that is still at work in the draft, or 0.
func (d *Draft) orphan() int {
	var noted proc.Identity
	data, _ := os.ReadFile(d.commandFile())
	_, _ = fmt.Sscan(string(data), &noted.PID, &noted.Start)
	if now, err := proc.Identify(noted.PID); err != nil || now != noted {
		return 0
	}
	return noted.PID
}
