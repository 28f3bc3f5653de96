// Package draft keeps the private copies of a checkout in which commands run.
//
// A draft lives in a numbered slot. The slot's record, lock and index are in the
// checkout's git directory, out of the command's way, and its files are outside
// the checkout. A slot without a record is a spare, whose files the next run reuses.
package draft

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/sys/disk/durable"
)

// Draft is one copy, with its record.
type Draft struct {
	Record
	Damage error // why the record could not be read

	repo *git.Repo
	slot string
	lock *flock.Flock
}

func (d *Draft) recordFile() string     { return filepath.Join(d.slot, recordKind) }
func (d *Draft) indexFile() string      { return filepath.Join(d.slot, "index") }
func (d *Draft) commandFile() string    { return filepath.Join(d.slot, "command") }
func (d *Draft) conversionFile() string { return filepath.Join(d.slot, "conversion") }
func (d *Draft) copy() git.Copy         { return d.repo.CopyAt(d.Dir, d.indexFile()) }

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
		d.Dir, _ = d.filesDir()
		d.Damage = fault.New(fault.StoreCorrupt, "cannot read the record %q: %w", d.recordFile(), err).
			Next("get its work with 'neutron propose --dir %s', then run 'neutron draft drop %s'", safetext.ShellWord(d.Dir), d.Run)
	}
	return true
}

// Save stores the record. The caller holds the draft.
func (d *Draft) Save() error { return durable.Replace(d.recordFile(), d.encode()) }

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

// belongsElsewhere reports whether this checkout is a copy of the one that started the draft. A checkout that
// was moved still owns its drafts.
func (d *Draft) belongsElsewhere() bool {
	_, err := os.Stat(filepath.Join(d.Origin, ".git"))
	return d.Damage == nil && d.Origin != d.repo.Root && err == nil
}
