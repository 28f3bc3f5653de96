package ops

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/checkout"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/warn"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// ApproveRequest asks for the caller's signature on an artifact.
type ApproveRequest struct {
	Target
	TTL  time.Duration // zero for the policy's
	Here bool
	For  string // a checkout id, or a prefix of one that this clone knows
	// Confirm shows the review to a person. It returns nil if they agree.
	Confirm func(Review) error `json:"-"`
}

// Validate checks the options that need no repository.
func (r ApproveRequest) Validate() error {
	switch {
	case r.Here && r.For != "":
		return fault.New(fault.InvalidInput, "an approval is for one checkout").Next("give --here or --for, not both")
	case r.TTL != 0 && r.TTL < time.Second:
		return fault.New(fault.InvalidInput, "--ttl %s is too short", r.TTL).Next("give a second or more, such as --ttl 30m")
	}
	return nil
}

// Review is what a person is about to sign.
type Review struct {
	Artifact *refs.Artifact
	Approver verify.Principal
	Checkout artifact.CheckoutID
	Here     bool
	TTL      time.Duration
	Stale    string      // why it could not be applied here now, if so
	After    artifact.ID // the proposal that has to be applied first
	Warnings []warn.Warning
	Since    *Since // nil unless the approver has approved an earlier version
}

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

// Reviewed is what an approver was told beside the diff.
type Reviewed struct {
	Warnings []warn.Warning `json:"warnings,omitzero"`
	Since    *Since         `json:"since_approved,omitempty"`
	Stale    string         `json:"stale,omitempty"`
}

// The operations that add a note.
var (
	Approve  = dispatch.Define(dispatch.Spec{Name: "approve", Role: verify.Maintainer, Mutates: true}, approve)
	Reject   = dispatch.Define(dispatch.Spec{Name: "reject", Role: verify.Maintainer, Mutates: true}, reject)
	Revoke   = dispatch.Define(dispatch.Spec{Name: "revoke", Role: verify.Maintainer, Mutates: true}, revoke)
	Withdraw = dispatch.Define(dispatch.Spec{Name: "withdraw", Role: verify.Proposer, Mutates: true}, withdraw)
)

func approve(ctx context.Context, s *dispatch.Session, req ApproveRequest) (*Decided, error) {
	a, err := req.loadOpen(s)
	if err != nil {
		return nil, err
	}
	if err := s.Policy.CheckPolicyChange(s.Store, a.Changes); err != nil {
		return nil, err
	}
	review := Review{Artifact: a, Approver: s.Principal, TTL: cmp.Or(req.TTL, s.Policy.ApprovalTTL).Truncate(time.Second)}
	if review.TTL > s.Policy.ApprovalTTL {
		return nil, fault.New(fault.InvalidInput, "--ttl %s is longer than the policy's approval_ttl of %s", review.TTL, s.Policy.ApprovalTTL).
			Next("give a shorter time, or ask an admin to raise approval_ttl")
	}
	here, err := checkout.Ensure(s.Repo)
	if err != nil {
		return nil, err
	}
	if review.Checkout, err = req.checkout(a.Checkout, here.ID); err != nil {
		return nil, err
	}
	if review.Here = review.Checkout == here.ID; review.Here {
		review.Stale = staleness(ctx, s, a)
	}
	if review.Warnings, err = warn.Scan(s.Store, a.Manifest); err != nil {
		return nil, err
	}
	if a.Predecessor != "" && !versionOf(s, a.Predecessor).applied {
		review.After = a.Predecessor
	}
	review.Since = sinceApproved(ctx, s, a)
	if err := req.Confirm(review); err != nil {
		return nil, err
	}
	// A review takes a while, and someone may have ended the proposal meanwhile.
	if s.Snapshot, err = s.Store.Snapshot(); err != nil {
		return nil, err
	}
	if err := requireOpen(s, a); err != nil {
		return nil, err
	}
	now := time.Now().Truncate(time.Second)
	res, err := addNote(ctx, s, a, refs.Note{
		Kind: refs.Approval, Time: now, Expires: now.Add(review.TTL), Policy: s.Policy.Digest, Checkout: review.Checkout,
	})
	if err == nil {
		res.Reviewed = Reviewed{review.Warnings, review.Since, review.Stale}
	}
	return res, err
}

func (r ApproveRequest) checkout(proposers, here artifact.CheckoutID) (artifact.CheckoutID, error) {
	if r.Here {
		return here, nil
	} else if r.For == "" {
		return proposers, nil
	}
	if id, err := record.Digest[artifact.CheckoutID](r.For); err == nil {
		return id, nil
	}
	known := slices.DeleteFunc(slices.Compact([]artifact.CheckoutID{proposers, here}), func(id artifact.CheckoutID) bool {
		return !strings.HasPrefix(string(id), r.For)
	})
	if len(known) != 1 {
		return "", fault.New(fault.InvalidInput, "%q is not a checkout id", r.For).
			Next("run 'neutron status' in that checkout, and give all 64 digits")
	}
	return known[0], nil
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
