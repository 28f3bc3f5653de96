package ops

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Decided is a note that was added, and where that leaves the artifact.
type Decided struct {
	ID       artifact.ID `json:"id"`
	State    State       `json:"state"`
	Here     bool        `json:"here"` // it is to be applied in this checkout
	Note     NoteView    `json:"note"`
	After    artifact.ID `json:"after,omitempty"` // the proposal that has to be applied first
	Missing  []string    `json:"missing,omitempty"`
	Kept     bool        `json:"edits_kept,omitempty"` // "restore" can give them back
	Reviewed             // only for an approval
}

// The operations that add a note.
var (
	Approve  = dispatch.Define(dispatch.Spec{Name: "approve", Role: verify.Maintainer, Mutates: true}, approve)
	Reject   = dispatch.Define(dispatch.Spec{Name: "reject", Role: verify.Maintainer, Mutates: true}, reject)
	Revoke   = dispatch.Define(dispatch.Spec{Name: "revoke", Role: verify.Maintainer, Mutates: true}, revoke)
	Withdraw = dispatch.Define(dispatch.Spec{Name: "withdraw", Role: verify.Proposer, Mutates: true}, withdraw)
)

func addNote(ctx context.Context, s *dispatch.Session, a *refs.Artifact, note refs.Note) (*Decided, error) {
	var err error
	if note.Message, err = cleanMessage(note.Message); err != nil {
		return nil, err
	}
	if note.Time.IsZero() {
		note.Time = time.Now()
	}
	note.Artifact, note.Project, note.Author = a.ID, s.Policy.Project, s.Author()
	if note, err = note.Sign(ctx, s.Signer); err != nil {
		return nil, err
	}
	if err := s.Keeper.AddNote(a, note); err != nil {
		return nil, err
	}
	s.Effect.Evidence = note.Digest()
	if s.Snapshot, err = s.Store.Snapshot(); err != nil {
		return nil, err
	}
	viewer, err := newViewer(s)
	if err != nil {
		return nil, err
	}
	view := viewer.view(a)
	return &Decided{ID: a.ID, State: view.State, Here: view.Here, Note: viewer.note(note), After: view.After, Missing: view.Missing, Kept: view.Kept}, nil
}

// CloseRequest ends a proposal, with a reason.
type CloseRequest struct {
	Target
	Message string
}

func reject(ctx context.Context, s *dispatch.Session, req CloseRequest) (*Decided, error) {
	if strings.TrimSpace(req.Message) == "" {
		return nil, fault.New(fault.InvalidInput, "a rejection needs a reason").Next("tell the proposer why with -m")
	}
	a, err := req.load(s)
	if err != nil {
		return nil, err
	}
	if err := requireOpen(s, a); err != nil {
		return nil, err
	}
	return addNote(ctx, s, a, refs.Note{Kind: refs.Rejection, Message: req.Message})
}

func withdraw(ctx context.Context, s *dispatch.Session, req CloseRequest) (*Decided, error) {
	a, err := req.load(s)
	if err != nil {
		return nil, err
	}
	// Withdrawing is the way out of damaged notes.
	if err := requireOpen(s, a); err != nil && !fault.Is(err, fault.InvalidApproval) {
		return nil, err
	}
	return addNote(ctx, s, a, refs.Note{Kind: refs.Withdrawal, Message: req.Message})
}

// RevokeRequest takes back the caller's approvals of an artifact, or everyone's.
type RevokeRequest struct {
	Target
	Message string
	All     bool
}

func revoke(ctx context.Context, s *dispatch.Session, req RevokeRequest) (*Decided, error) {
	a, err := req.load(s)
	if err != nil {
		return nil, err
	}
	notes, err := s.Snapshot.Notes(a)
	if err != nil {
		return nil, err
	}
	history, err := s.Snapshot.History(a.ID)
	if err != nil {
		return nil, err
	}
	var revokes []artifact.Digest
	others := false
	for _, note := range slices.Concat(notes, history.Approvals) {
		if _, revoked := s.Policy.RevocationOf(note, notes); note.Kind != refs.Approval || revoked {
			continue
		}
		if owner, _ := s.Policy.Owner(note.Key()); owner == s.Principal || req.All {
			revokes = append(revokes, note.Digest())
		} else {
			others = true
		}
	}
	switch slices.Sort(revokes); {
	case len(revokes) > 0:
		return addNote(ctx, s, a, refs.Note{Kind: refs.Revocation, Revokes: slices.Compact(revokes), Message: req.Message})
	case others:
		return nil, fault.New(fault.NotFound, "you have no approval of %s to take back", a.ID.Short()).Next("add --all to revoke other people's")
	}
	return nil, fault.New(fault.NotFound, "%s has no approval to take back", a.ID.Short()).Next("see 'neutron status %s'", a.ID.Short())
}
