package draft

import (
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/record"
)

const recordKind = "draft"

// Record is what is known of a draft besides its files.
type Record struct {
	Run        run.ID
	Generation run.Generation
	Started    time.Time
	Origin     string            // the checkout's root
	Dir        string            // the copy's root
	Subdir     string            // where in it the command starts
	Base       artifact.ObjectID // a commit of the files as they were copied, on top of HEAD
	Carried    []artifact.Path   // copied, though Git does not track their files
	Marked     []artifact.Path   // given conflict markers
	Command    []string
	Message    string
	Task       string
	Socket     string
	Reason     string // why it was kept; empty while it runs, and after a kill
}

// argumentMark keeps an empty argument from being left out.
const argumentMark = "="

func (r Record) encode() []byte {
	w := record.NewWriter(recordKind)
	record.Put(w, "run", r.Run)
	record.Put(w, "generation", r.Generation.String())
	w.Time("started", r.Started)
	record.Put(w, "origin", r.Origin)
	record.Put(w, "dir", r.Dir)
	record.Put(w, "subdir", r.Subdir)
	record.Put(w, "base", r.Base)
	record.PutAll(w, "carried", r.Carried)
	record.PutAll(w, "marked", r.Marked)
	for _, argument := range r.Command {
		record.Put(w, "argument", argumentMark+argument)
	}
	record.Put(w, "message", r.Message)
	record.Put(w, "task", r.Task)
	record.Put(w, "socket", r.Socket)
	record.Put(w, "reason", r.Reason)
	return w.Sealed()
}

func parseRecord(data []byte) (Record, error) {
	r := record.NewReader(data, recordKind)
	path := func(text string) (artifact.Path, error) { return artifact.Path(text), nil }
	parsed := Record{
		Run:        run.ID(record.Need(r, "run", record.Text)),
		Generation: record.Need(r, "generation", run.ParseGeneration),
		Started:    record.Need(r, "started", record.Time),
		Origin:     record.Need(r, "origin", record.Text),
		Dir:        record.Need(r, "dir", record.Text),
		Subdir:     record.Maybe(r, "subdir", record.Text),
		Base:       record.Need(r, "base", record.Hex[artifact.ObjectID]),
		Carried:    record.All(r, "carried", path),
		Marked:     record.All(r, "marked", path),
		Command:    record.All(r, "argument", func(text string) (string, error) { return strings.TrimPrefix(text, argumentMark), nil }),
		Message:    record.Maybe(r, "message", record.Text),
		Task:       record.Maybe(r, "task", record.Text),
		Socket:     record.Maybe(r, "socket", record.Text),
		Reason:     record.Maybe(r, "reason", record.Text),
	}
	return parsed, r.CloseSealed()
}
