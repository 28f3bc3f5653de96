// Package draft keeps the private copies of a checkout in which commands run.
//
// A draft lives in a numbered slot. The slot's record, lock and index are in the
// checkout's git directory, out of the command's way, and its files are outside
// the checkout. A slot without a record is a spare, whose files the next run reuses.
package draft

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/neutron/neutron/internal/checkout"
	"github.com/neutron/neutron/internal/durable"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/plain"
	"github.com/neutron/neutron/internal/proc"
	"github.com/neutron/neutron/internal/run"
)

// Draft is one copy, with its record.
type Draft struct {
	Record
	Damage error // why the record could not be read

	repo *git.Repo
	slot string
	lock *flock.Flock
}

func slotsDir(repo *git.Repo) string { return filepath.Join(checkout.StateDir(repo), "drafts") }

func inSlot(repo *git.Repo, number string) *Draft {
	slot := filepath.Join(slotsDir(repo), number)
	return &Draft{repo: repo, slot: slot, lock: flock.New(filepath.Join(slot, "lock"))}
}

func (d *Draft) recordFile() string { return filepath.Join(d.slot, recordKind) }
func (d *Draft) indexFile() string  { return filepath.Join(d.slot, "index") }
func (d *Draft) copy() git.Copy     { return d.repo.CopyAt(d.Dir, d.indexFile()) }

// load reports whether the slot has a record.
func (d *Draft) load() bool {
	data, err := os.ReadFile(d.recordFile())
	if errors.Is(err, fs.ErrNotExist) {
		return false
	} else if err == nil {
		d.Record, err = parseRecord(data)
	}
	if d.Damage = nil; err != nil {
		d.Record = Record{Run: run.ID(run.Prefix + "slot" + filepath.Base(d.slot))}
		d.Dir, _ = d.place()
		d.Damage = fault.New(fault.StoreCorrupt, "cannot read the record %q: %w", d.recordFile(), err).
			Next("get its work with 'neutron propose --dir %s', then run 'neutron draft drop %s'", plain.ShellWord(d.Dir), d.Run)
	}
	return true
}

// Save stores the record. The caller holds the draft.
func (d *Draft) Save() error { return durable.Replace(d.recordFile(), d.encode()) }

func slots(repo *git.Repo) ([]*Draft, error) {
	entries, err := os.ReadDir(slotsDir(repo))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []*Draft
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err == nil {
			all = append(all, inSlot(repo, entry.Name()))
		}
	}
	return all, err
}

// List returns the checkout's drafts, running and kept, oldest first.
func List(repo *git.Repo) ([]*Draft, error) {
	all, err := slots(repo)
	all = slices.DeleteFunc(all, func(d *Draft) bool { return !d.load() })
	slices.SortStableFunc(all, func(a, b *Draft) int { return a.Started.Compare(b.Started) })
	return all, err
}

// Find returns the draft whose run's id starts with prefix, with or without "run-".
func Find(repo *git.Repo, prefix string) (*Draft, error) {
	all, err := List(repo)
	if err != nil {
		return nil, err
	}
	digits := strings.TrimPrefix(prefix, run.Prefix)
	all = slices.DeleteFunc(all, func(d *Draft) bool { return digits == "" || !strings.HasPrefix(string(d.Run), run.Prefix+digits) })
	switch len(all) {
	case 0:
		return nil, fault.New(fault.NotFound, "this checkout has no draft %q", prefix).
			Next("run 'neutron draft list' in the checkout that the run started from")
	case 1:
		return all[0], nil
	}
	return nil, fault.New(fault.InvalidInput, "%q starts the ids of several drafts", prefix).Next("give more digits")
}

// NoteCommand notes the command's process, which outlives the lock if neutron
// is killed. No process outlives a crash of the machine, so this needs no sync.
func (d *Draft) NoteCommand(pid int) {
	if id, err := proc.Identify(pid); err == nil {
		_ = os.WriteFile(filepath.Join(d.slot, "command"), fmt.Appendln(nil, id.PID, id.Start), 0o666)
	}
}

// orphan returns the pid of a command that is still at work in the draft, or 0.
func (d *Draft) orphan() int {
	var noted proc.Identity
	data, _ := os.ReadFile(filepath.Join(d.slot, "command"))
	_, _ = fmt.Sscan(string(data), &noted.PID, &noted.Start)
	if now, err := proc.Identify(noted.PID); err != nil || now != noted {
		return 0
	}
	return noted.PID
}

// Running reports whether some process holds the draft, or works in it.
func (d *Draft) Running() bool {
	probe := flock.New(d.lock.Path())
	defer func() { _ = probe.Close() }()
	free, err := probe.TryRLock()
	return !free && err == nil || d.orphan() != 0
}

// Hold makes a kept draft this process's own, until Unlock.
func (d *Draft) Hold(ctx context.Context) error {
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

// Address returns where the broker of the draft's last generation listens.
func (d *Draft) Address() run.Address {
	return run.Address{ID: d.Run, Generation: d.Generation, Socket: d.Socket}
}

// Usable refuses a draft whose record or files are gone.
func (d *Draft) Usable() error {
	switch {
	case d.Damage != nil:
		return d.Damage
	case d.belongsElsewhere():
		return fault.New(fault.RootMismatch, "%s belongs to the checkout in %q, of which this one is a copy", d.Run, d.Origin).
			Next("use it there; 'neutron draft drop %s' here only forgets it", d.Run)
	case !isRealDir(d.Dir):
		return fault.New(fault.NotFound, "the files of %s are no longer in %q", d.Run, d.Dir).
			Next("put them back, or run 'neutron draft drop %s'", d.Run)
	}
	return nil
}

// belongsElsewhere tells a copied checkout from a moved one.
func (d *Draft) belongsElsewhere() bool {
	_, err := os.Stat(filepath.Join(d.Origin, ".git"))
	return d.Damage == nil && d.Origin != d.repo.Root && err == nil
}

// Release makes the draft a spare, and its work is gone.
func (d *Draft) Release() error {
	if place, err := d.place(); err != nil || place != d.Dir {
		return d.Drop() // no run would find the files again
	}
	return d.forget()
}

func (d *Draft) forget() error {
	return errors.Join(os.RemoveAll(d.recordFile()), d.unpin())
}

// Drop deletes the draft with its files.
func (d *Draft) Drop() error {
	// The record goes first: half a copy would read as a change that deletes the rest.
	if err := d.forget(); err != nil || d.belongsElsewhere() {
		return err
	}
	return d.wipe()
}

func (d *Draft) wipe() error {
	if d.Dir == "" {
		return nil
	}
	err := errors.Join(os.RemoveAll(d.indexFile()), os.RemoveAll(d.indexFile()+".lock"), removeAll(d.Dir))
	if slot := filepath.Dir(d.Dir); err == nil && os.Remove(slot) == nil {
		_ = os.Remove(filepath.Dir(slot))
	}
	return err
}

// DropSpares deletes the copies that are kept for reuse, and returns their number.
func DropSpares(repo *git.Repo) (dropped int, err error) {
	all, err := slots(repo)
	for _, d := range all {
		if held, _ := d.lock.TryLock(); held && err == nil && !d.load() {
			if d.Dir, err = d.place(); err == nil && isRealDir(d.Dir) {
				dropped, err = dropped+1, d.wipe()
			}
		}
		d.Unlock()
	}
	return dropped, err
}
