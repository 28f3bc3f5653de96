// Package dispatch is the one way into every operation, whatever the client:
// principal, role gate, validation, handler, invalidation, audit.
package dispatch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Caller is a client with an open repository.
type Caller struct {
	Store  *refs.Store
	Client string       // for the audit log, such as "cli"
	Warn   func(string) // for what the user should know besides the result
	Hooks  io.Writer    // for what the post-apply hook prints

	Run    *run.Info        // the run that the client is inside, if any
	Name   verify.Principal // who the client says is calling, if not git's user
	Bearer bool             // an admin's token vouches for Name

	NextTransaction refs.TransactionID // for a client that must know it; else random
}

// Reopen returns the caller with the repository opened afresh, for a call that
// comes long after this one began. Its store must be closed.
func (c Caller) Reopen(ctx context.Context) (Caller, error) {
	repo, err := c.Store.Git().Reopen(ctx)
	if err != nil {
		return Caller{}, err
	}
	c.Store, c.NextTransaction = refs.New(repo), ""
	return c, nil
}

// Spec says who may call an operation and what it does.
type Spec struct {
	Name string
	// Role is the least that the caller needs under the policy in force. An
	// operation with none must work when the policy is missing or distrusted.
	Role verify.Role
	// Mutates says that the operation changes something, so each call is audited.
	Mutates bool
	// AnyBranch says that the operation is not about HEAD, so the clone's newest
	// policy applies, whichever branch is checked out.
	AnyBranch bool
	// Inert says that the operation stores nothing, not even which policy it saw.
	Inert bool
	// Keyless says that the operation signs nothing, so that a role above
	// proposer is shown by a token and not by a key.
	Keyless bool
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
	s := &Session{Caller: caller, Repo: caller.Store.Git(), Keeper: refs.KeeperOf(caller.Store.Git()), Transaction: cmp.Or(caller.NextTransaction, refs.NewTransactionID()), proof: refs.ByClaim}
	s.Principal = s.claimedName()
	if caller.Bearer {
		s.proof = refs.ByToken
	}
	defer func() {
		if op.spec.Mutates || fault.Is(err, fault.CapabilityDenied) && op.spec.Keyless {
			s.audit(op.spec, digestOf(req), err)
		}
	}()
	if err := s.admit(ctx, op.spec); err != nil {
		return res, err
	}
	if validator, ok := any(req).(interface{ Validate() error }); ok {
		if err := validator.Validate(); err != nil {
			return res, err
		}
	}
	res, err = op.handle(ctx, s, req)
	if writer, ok := any(res).(Writer); ok && s.Effect.Wrote {
		s.invalidate(writer.Invalidation())
	}
	return res, err
}

// digestOf covers a request's exported fields, apart from those tagged "-".
func digestOf[Req any](req Req) artifact.Digest {
	data, err := json.Marshal(req)
	if err != nil {
		panic(fmt.Sprintf("request %T cannot be audited: %v", req, err))
	}
	return artifact.Sum(data)
}
