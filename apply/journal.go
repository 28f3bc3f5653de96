package apply

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/refs"
)

// journal is all that recovery needs to know of a transaction. It is written
// once; only its file's name changes, which gives the phase.
type journal struct {
	phase       phase
	operation   operation
	transaction refs.TransactionID
	artifact    artifact.ID
	started     time.Time
	staging     string        // a directory in the working tree; empty if staging is in the git directory
	receipt     *refs.Receipt // signed, and not yet published
	steps       []step
	prune       []directory     // to remove if they end up empty, outermost first
	make        []artifact.Path // directories that are not there yet, outermost first
}

type phase string

const (
	prepared  phase = "journal.prepared"  // nothing in the working tree was written
	executing phase = "journal.executing" // any path may have been written
	settled   phase = "journal.settled"   // a take or restore has passed its commit point; only the cleanup is left
)

type operation string

const (
	opApply   operation = "apply"
	opTake    operation = "take"
	opRestore operation = "restore"
)

// success is the status of an operation that has passed its commit point.
func (op operation) success() Status {
	return map[operation]Status{opApply: Applied, opTake: Taken, opRestore: Restored}[op]
}

// step is one path's change on disk.
type step struct {
	path          artifact.Path
	before, after image
}

type directory struct {
	path artifact.Path
	mode fs.FileMode
}

const journalKind = "journal"

func (j *journal) paths() []artifact.Path {
	paths := make([]artifact.Path, len(j.steps))
	for i, st := range j.steps {
		paths[i] = st.path
	}
	return paths
}

func (j *journal) encode() []byte {
	w := record.NewWriter(journalKind)
	record.Put(w, "operation", j.operation)
	record.Put(w, "transaction", j.transaction)
	record.Put(w, "artifact", j.artifact)
	w.Time("time", j.started)
	record.Put(w, "staging", j.staging)
	if j.receipt != nil {
		record.Put(w, "receipt", string(j.receipt.Bytes()))
	}
	for _, st := range j.steps {
		record.Put(w, "step", fmt.Sprintf("%s %s %s", st.before, st.after, string(st.path)))
	}
	for _, dir := range j.prune {
		record.Put(w, "prune", fmt.Sprintf("%04o %s", unixBits(dir.mode), string(dir.path)))
	}
	record.PutAll(w, "make", j.make)
	return w.Sealed()
}

func parseJournal(data []byte) (*journal, error) {
	r := record.NewReader(data, journalKind)
	j := &journal{
		operation:   record.Need(r, "operation", record.OneOf(opApply, opTake, opRestore)),
		transaction: record.Need(r, "transaction", refs.ParseTransactionID),
		artifact:    record.Need(r, "artifact", record.Digest[artifact.ID]),
		started:     record.Need(r, "time", record.Time),
		staging:     record.Maybe(r, "staging", parseStagingName),
	}
	if j.operation == opApply {
		receipt := record.Need(r, "receipt", func(s string) (refs.Receipt, error) { return refs.ParseReceipt([]byte(s)) })
		j.receipt = &receipt
	}
	j.steps = record.All(r, "step", parseStep)
	j.prune = record.All(r, "prune", parseDirectory)
	j.make = record.All(r, "make", artifact.ParsePath)
	return j, r.CloseSealed()
}

func parseStep(s string) (step, error) {
	parts := record.Parts(s, " ", 3)
	before, beforeErr := parseImage(parts[0])
	after, afterErr := parseImage(parts[1])
	path, pathErr := artifact.ParsePath(parts[2])
	return step{path, before, after}, errors.Join(beforeErr, afterErr, pathErr)
}

func parseDirectory(s string) (directory, error) {
	parts := record.Parts(s, " ", 2)
	bits, modeErr := record.Octal(parts[0])
	mode := bits.Perm()
	for bit, flag := range specialBits {
		if bits&bit != 0 {
			mode |= flag
		}
	}
	path, pathErr := artifact.ParsePath(parts[1])
	return directory{path, mode}, errors.Join(modeErr, pathErr)
}

// specialBits maps Unix's numbers, which the journal uses, to Go's.
var specialBits = map[fs.FileMode]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky}

func unixBits(mode fs.FileMode) uint32 {
	bits := mode.Perm()
	for bit, flag := range specialBits {
		if mode&flag != 0 {
			bits |= bit
		}
	}
	return uint32(bits)
}

func (f checkoutFiles) journalFile(p phase) disk.Place { return f.state.Join(string(p)) }

// readJournal returns the checkout's journal, or nil if it has none.
func (f checkoutFiles) readJournal() (*journal, error) {
	// In the order of the renames, so that the journal of a running transaction is not missed.
	for _, p := range []phase{prepared, executing, settled} {
		place := f.journalFile(p)
		data, err := disk.ReadFile(f.files, place)
		if disk.IsAbsent(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		j, err := parseJournal(data)
		if fault.Is(err, fault.UnsupportedRepository) {
			return nil, err
		} else if err != nil {
			return nil, fault.New(fault.StoreCorrupt, "its journal %q is damaged: %s", place.String(), err.Error()).
				Next("check the working tree with 'git status', then run 'neutron recover --keep' to accept it as it is")
		}
		j.phase = p
		return j, nil
	}
	return nil, nil
}

// advance moves the journal to its next phase, durably.
func (t *transaction) advance(next phase) error {
	if err := t.files.Move(t.journalFile(t.phase), t.journalFile(next)); err != nil {
		t.unconfirmed = next
		return err
	}
	t.phase = next
	return t.files.Sync(t.state)
}

// confirmPhase checks whether a rename that reported an error happened anyway.
func (t *transaction) confirmPhase() error {
	if t.unconfirmed == "" {
		return nil
	}
	_, err := t.files.Lstat(t.journalFile(t.unconfirmed))
	if err == nil {
		t.phase = t.unconfirmed
	} else if disk.IsAbsent(err) {
		return nil
	}
	return err
}
