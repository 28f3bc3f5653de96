package facts

import (
	"strconv"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/record"
)

const triedKind = "tried"

// Tried is the outcome of a command that was run on a proposal's result. It is no check result: it is
// unsigned, and the proposal's own code had a say in it.
type Tried struct {
	Command    []string  `json:"command"`
	ExitStatus int       `json:"exit_status"`
	Time       time.Time `json:"time"`
	// Stale says that the proposal was stale, so the command ran on its merge with the working tree.
	Stale bool `json:"stale"`
}

// Passed reports whether the command succeeded.
func (t Tried) Passed() bool { return t.ExitStatus == 0 }

// SetTried records a proposal's last outcome.
func (d Dir) SetTried(id artifact.ID, tried Tried) error {
	w := record.NewWriter(triedKind)
	putCommand(w, tried.Command)
	record.Put(w, "status", strconv.Itoa(tried.ExitStatus))
	w.Time("time", tried.Time)
	if tried.Stale {
		record.Put(w, "stale", "yes")
	}
	return d.write(id, triedKind, w.Sealed())
}

// Tried returns a proposal's last outcome, or nil if this clone knows of none.
func (d Dir) Tried(id artifact.ID) *Tried {
	data, _ := d.read(id, triedKind)
	r := record.NewReader(data, triedKind)
	tried := &Tried{
		Command:    readCommand(r),
		ExitStatus: int(record.Need(r, "status", record.Number)),
		Time:       record.Need(r, "time", record.Time),
		Stale:      record.Maybe(r, "stale", record.OneOf("yes")) != "",
	}
	if r.CloseSealed() != nil || len(tried.Command) == 0 {
		return nil
	}
	return tried
}
