// Package dispatch is the one way into every operation, whatever the client:
// principal, role gate, validation, handler, audit.
package dispatch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/checkout"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Caller is a client with an open repository.
type Caller struct {
	Store  *refs.Store
	Client string       // for the audit log, such as "cli"
	Warn   func(string) // for what the user should know besides the result
}

// Spec says who may call an operation and what it does.
type Spec struct {
	Name string
	// Role is the least that the caller needs under the policy in force. An
	// operation with none must work when the policy is missing or distrusted.
	Role verify.Role
	// Mutates says that the operation changes something, so each call is audited.
	Mutates bool
}

// Operation is a handler behind the pipeline. If Req has a method
// "Validate() error", it runs first.
type Operation[Req, Res any] struct {
	spec   Spec
	handle func(context.Context, *Session, Req) (Res, error)
}

// Define returns an operation. Nothing but Call can reach its handler.
func Define[Req, Res any](spec Spec, handle func(context.Context, *Session, Req) (Res, error)) Operation[Req, Res] {
	return Operation[Req, Res]{spec, handle}
}

// Spec describes the operation.
func (op Operation[Req, Res]) Spec() Spec { return op.spec }

// Call runs the operation. The result can be meaningful beside an error.
func (op Operation[Req, Res]) Call(ctx context.Context, caller Caller, req Req) (res Res, err error) {
	s := &Session{Caller: caller, Repo: caller.Store.Git(), Transaction: refs.NewTransactionID(), proof: refs.ByClaim}
	s.Principal = s.claimedName()
	if op.spec.Mutates {
		defer func() { s.audit(op.spec, digestOf(req), err) }()
	}
	if err := s.admit(ctx, op.spec); err != nil {
		return res, err
	}
	if validator, ok := any(req).(interface{ Validate() error }); ok {
		if err := validator.Validate(); err != nil {
			return res, err
		}
	}
	return op.handle(ctx, s, req)
}

// digestOf covers a request's exported fields, apart from those tagged "-".
func digestOf[Req any](req Req) artifact.Digest {
	data, err := json.Marshal(req)
	if err != nil {
		panic(fmt.Sprintf("request %T cannot be audited: %v", req, err))
	}
	return artifact.Sum(data)
}

// Effect is what a handler tells the audit log.
type Effect struct {
	Artifact artifact.ID
	Evidence artifact.Digest // of the record that was made
	Wrote    bool            // the working tree was written to
	Restored bool            // and a rollback put all of it back
}

// audit records the outcome. By now that stands, so a failure is a warning.
func (s *Session) audit(spec Spec, arguments artifact.Digest, outcome error) {
	if s.uninitialized(outcome) {
		return
	}
	event := refs.Event{
		Transaction: s.Transaction, Time: time.Now(), Principal: string(s.Principal), Proof: s.proof,
		Client: s.Client, Operation: spec.Name, Arguments: arguments,
		Artifact: s.Effect.Artifact, Evidence: s.Effect.Evidence, Restored: s.Effect.Restored,
		From: refs.PhaseVerifying, To: refs.PhaseAudited,
	}
	if s.Effect.Wrote {
		event.From = refs.PhaseApplying
	}
	if outcome != nil {
		code := fault.From(outcome).Code
		event.Error, event.To = string(code), refs.PhaseDenied
		if s.Effect.Wrote || code == fault.OperationFailed || code == fault.SigningFailed {
			event.To = refs.PhaseFailed
		}
	}
	if s.Effect.Restored {
		event.To = refs.PhaseRolledBack
	}
	here, err := checkout.Ensure(s.Repo)
	if event.Checkout = here.ID; err == nil {
		err = s.Store.Audit(event)
	}
	if err != nil {
		s.Warn(fmt.Sprintf("this call is not in the audit log: %v; %s", err, cmp.Or(fault.From(err).Hint, "run 'neutron doctor'")))
	}
}

// uninitialized reports whether neutron has never been used in the repository,
// in which case a stray command should leave nothing behind.
func (s *Session) uninitialized(outcome error) bool {
	if here, err := checkout.Load(s.Repo); err != nil || here.ID != "" || outcome == nil {
		return false
	}
	policy, err := verify.PolicyAt(s.Store, s.Head.ID)
	return policy == nil && err == nil
}
