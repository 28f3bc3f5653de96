package artifact

import (
	"errors"
	"strings"
	"time"

	"github.com/neutron/neutron/internal/record"
)

// Binding says what an artifact is tied to.
type Binding string

// The bindings. The policy chooses between BindTree and BindPaths.
const (
	BindTree    Binding = "tree"    // every file in the working tree
	BindPaths   Binding = "paths"   // the declared paths only
	BindCommits Binding = "commits" // commits that exist already; never applied
)

// Manifest is the whole description of a change.
type Manifest struct {
	Project  ProjectID
	Checkout CheckoutID // where it was proposed
	Proposer string     // not verified, and grants nothing
	Time     time.Time
	Run      string // optional: the agent run that made it
	Task     string // optional

	Predecessor ID // optional: must be applied first
	Supersedes  ID // optional: the proposal that this one replaces
	Undoes      ID // optional: the artifact that this one reverses

	Bind       Binding
	State      Digest   // the tree state, unless Bind is BindCommits
	Base, Head ObjectID // the range, if Bind is BindCommits; no Base means from the root

	Message string
	Changes
}

// Encode returns the manifest's one canonical encoding.
func (m *Manifest) Encode() []byte {
	w := record.NewWriter("manifest")
	record.Put(w, "project", m.Project)
	record.Put(w, "checkout", m.Checkout)
	record.Put(w, "proposer", m.Proposer)
	w.Time("time", m.Time)
	record.Put(w, "run", m.Run)
	record.Put(w, "task", m.Task)
	record.Put(w, "predecessor", m.Predecessor)
	record.Put(w, "supersedes", m.Supersedes)
	record.Put(w, "undoes", m.Undoes)
	record.Put(w, "bind", m.Bind)
	record.Put(w, "state", m.State)
	record.Put(w, "base", m.Base)
	record.Put(w, "head", m.Head)
	record.Put(w, "message", m.Message)
	for _, change := range m.Changes {
		record.Put(w, "change", change.encode())
	}
	return w.Bytes()
}

// ID returns the id of the artifact that m describes.
func (m *Manifest) ID() ID { return ID(Sum(m.Encode())) }

// Decode parses and validates a manifest. It accepts only what Encode writes.
func Decode(data []byte) (*Manifest, error) {
	r := record.NewReader(data, "manifest")
	m := &Manifest{
		Project:     record.Need(r, "project", record.Nonce[ProjectID]),
		Checkout:    record.Need(r, "checkout", record.Digest[CheckoutID]),
		Proposer:    record.Need(r, "proposer", record.Text),
		Time:        record.Need(r, "time", record.Time),
		Run:         record.Maybe(r, "run", record.Text),
		Task:        record.Maybe(r, "task", record.Text),
		Predecessor: record.Maybe(r, "predecessor", record.Digest[ID]),
		Supersedes:  record.Maybe(r, "supersedes", record.Digest[ID]),
		Undoes:      record.Maybe(r, "undoes", record.Digest[ID]),
		Bind:        record.Need(r, "bind", record.OneOf(BindTree, BindPaths, BindCommits)),
	}
	if m.Bind == BindCommits {
		m.Base = record.Maybe(r, "base", record.Hex[ObjectID])
		m.Head = record.Need(r, "head", record.Hex[ObjectID])
	} else {
		m.State = record.Need(r, "state", record.Digest[Digest])
	}
	m.Message = record.Need(r, "message", record.Text)
	m.Changes = record.All(r, "change", parseChange)
	if len(m.Changes) == 0 {
		r.Fail(errors.New("it declares no change"))
	}
	if err := r.Close(); err != nil {
		return nil, err
	}
	if err := m.Validate(); err != nil {
		return nil, err
	}
	return m, nil
}

// Validate checks the manifest's changes. Only one that describes existing
// commits may move a submodule.
func (m *Manifest) Validate() error {
	if m.Bind == BindCommits {
		return m.validate()
	}
	return m.Changes.Validate()
}

// Subject returns the first line of the message.
func (m *Manifest) Subject() string {
	subject, _, _ := strings.Cut(m.Message, "\n")
	return subject
}
