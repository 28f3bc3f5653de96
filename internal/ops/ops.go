// Package ops holds neutron's operations: a request, a result and a handler
// for each. Clients reach them only through package dispatch, and do all the
// printing themselves. The results' JSON form is a contract.
package ops

import (
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/refs"
)

// Target names an artifact by any unique prefix of its id.
type Target struct{ ID string }

// load finds the artifact, and names it to the audit log.
func (t Target) load(s *dispatch.Session) (*refs.Artifact, error) {
	snap, err := snapshot(s)
	if err != nil {
		return nil, err
	}
	if s.Effect.Artifact, err = snap.Resolve(t.ID); err != nil {
		return nil, err
	}
	return snap.Artifact(s.Effect.Artifact)
}

// loadOpen is load for a proposal that is open and can be applied.
func (t Target) loadOpen(s *dispatch.Session) (*refs.Artifact, error) {
	a, err := t.load(s)
	if err != nil {
		return nil, err
	}
	if err := requireOpen(s, a); err != nil {
		return nil, err
	}
	if a.Bind == artifact.BindCommits {
		return nil, fault.New(fault.InvalidInput, "%s is an attestation of commits that exist already", a.ID.Short()).
			Next("review them with 'neutron attest %s'", rangeOf(a))
	}
	return a, s.Store.CheckPayload(a)
}

// reload takes a new snapshot, and finds an artifact in it.
func reload(s *dispatch.Session, id artifact.ID) (*refs.Artifact, error) {
	snap, err := s.Store.Snapshot()
	if err != nil {
		return nil, err
	}
	s.Snapshot = snap
	return snap.Artifact(id)
}

// snapshot serves operations that need no role, and so were given none.
func snapshot(s *dispatch.Session) (snap *refs.Snapshot, err error) {
	if s.Snapshot == nil {
		s.Snapshot, err = s.Store.Snapshot()
	}
	return s.Snapshot, err
}

const maxMessageBytes = 64 << 10

// cleanMessage trims a message and gives it Unix line ends.
func cleanMessage(message string) (string, error) {
	if len(message) > maxMessageBytes {
		return "", fault.New(fault.LimitExceeded, "the message is over the limit of 64 KiB").Next("shorten it")
	}
	return strings.TrimSpace(strings.ReplaceAll(message, "\r\n", "\n")), nil
}

// requireOpen refuses an artifact that is applied, closed or from elsewhere.
func requireOpen(s *dispatch.Session, a *refs.Artifact) error {
	if a.Project != s.Policy.Project {
		return fault.New(fault.ApprovalScopeMismatch, "%s belongs to another project", a.ID.Short()).Next("propose the change in this one")
	}
	history, err := s.Snapshot.History(a.ID)
	if err != nil {
		return err
	}
	if len(history.Receipts) > 0 {
		return fault.New(fault.ApprovalConsumed, "%s was already applied", a.ID.Short()).
			Next("to take it back, run 'neutron undo %s'", a.ID.Short())
	}
	notes, err := s.Snapshot.Notes(a)
	if err != nil {
		return err
	}
	return s.Policy.CheckOpen(a.ID, notes)
}
