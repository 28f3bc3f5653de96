// Package ops is the pipeline that every operation goes through, whatever the
// client: identify the caller, check their role, validate the request, run the
// handler, run the post-apply hook, and write the audit event.
//
// The operations are in the packages below, grouped by who may call them:
//
//	query    anyone: reads, and changes nothing
//	propose  anyone, agents too: adds, revises or withdraws a proposal
//	decide   a maintainer: signs an approval, rejection, comment or attestation
//	land     a person at the checkout: writes to the working tree
//	admin    a person who runs the repository: policy, hooks, sync, gc and uninstall
//	session  a person or their agent: runs, drafts and leases
//
// Clients do all the printing. The JSON form of each result is a contract.
package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git/hooks"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Spec says who may call an operation.
type Spec struct {
	Name string // as the audit log has it
	// Role is the least that the caller needs under the policy in force. An
	// operation with none must work when the policy is missing or distrusted.
	Role verify.Role
	// ForAgents lets an agent call the operation. Any other is denied to it.
	ForAgents bool
	// AnyBranch says that the operation is not about HEAD, so the clone's newest
	// policy applies, whichever branch is checked out.
	AnyBranch bool
	// Inert says that the operation stores nothing, not even which policy it saw.
	Inert bool
	// Keyless says that the operation signs nothing, so that a role above
	// proposer is shown by a token and not by a key. Its denials are audited.
	Keyless bool
	// ReceiptOnly says that the operation signs nothing but a receipt, for which
	// neutron.applyKey can name a second key.
	ReceiptOnly bool
}

// Operation is a handler behind the pipeline. If Req has a method
// "Validate() error", that runs first.
type Operation[Req, Res any] struct {
	spec    Spec
	mutates bool
	handle  func(context.Context, Call, Req) (Res, Effect, error)
}

// Mutation defines an operation that changes something. Each call is audited.
// The handler returns what it did even if it fails.
func Mutation[Req, Res any](spec Spec, handle func(context.Context, Call, Req) (Res, Effect, error)) Operation[Req, Res] {
	return Operation[Req, Res]{spec, true, handle}
}

// Query defines an operation that leaves the repository as it is.
func Query[Req, Res any](spec Spec, handle func(context.Context, Call, Req) (Res, error)) Operation[Req, Res] {
	return Operation[Req, Res]{spec, false, func(ctx context.Context, c Call, req Req) (Res, Effect, error) {
		res, err := handle(ctx, c, req)
		return res, Effect{}, err
	}}
}

// Effect is what a handler did.
type Effect struct {
	Artifact artifact.ID     // that the call is about; by default the request's Target
	Evidence artifact.Digest // of the record that it made or accepted
	Run      run.ID          // that the call is about; by default the caller's own
	Changed  bool            // it stored something, which stays even if the call fails
	Written  *Written        // its transaction on the working tree, if it began one
	NoLog    bool            // the repository has no audit log any more, and an event would begin one
}

func (e Effect) wroteFiles() bool { return e.Written != nil && e.Written.Status != apply.Untouched }

// Trace tells a client what a call left behind, whether or not it failed.
type Trace struct {
	Mutating bool               // the operation is one that changes something
	Changed  bool               // this call did, apart from its audit event
	Audited  refs.TransactionID // of that event, if it has one
}

// Call runs the operation. The result can be meaningful beside an error.
func (op Operation[Req, Res]) Call(ctx context.Context, caller Caller, req Req) (Res, error) {
	res, _, err := op.Do(ctx, caller, req)
	return res, err
}

// Do is Call for a client that reports what was left behind.
func (op Operation[Req, Res]) Do(ctx context.Context, caller Caller, req Req) (res Res, trace Trace, err error) {
	// Fields tagged "-" stay out of the digest, so no token reaches the log.
	arguments, err := json.Marshal(req)
	if err != nil {
		return res, trace, fault.New(fault.InvalidInput, "the request cannot be recorded: %w", err).Next("correct that value")
	}
	barred, name := caller.isBarredFrom(op.spec), op.spec.Name
	if barred {
		name = cmp.Or(caller.Command, name)
	}
	c, err := admit(ctx, caller, op.spec, op.mutates)
	if validator, ok := any(req).(interface{ Validate() error }); ok && err == nil {
		err = validator.Validate()
	}
	var did Effect
	if err == nil {
		res, did, err = op.handle(ctx, c, req)
		if target, ok := any(req).(interface{ resolve(Call) artifact.ID }); ok && op.mutates && did.Artifact == "" {
			did.Artifact = target.resolve(c)
		}
	}
	if did.wroteFiles() {
		c.runPostApply(did)
	}
	trace = Trace{Mutating: op.mutates, Changed: op.mutates && err == nil || did.Changed || did.wroteFiles()}
	if op.mutates && !did.NoLog || barred || op.spec.Keyless && fault.Is(err, fault.CapabilityDenied) {
		c.audit(refs.Event{Operation: name, Arguments: artifact.Sum(arguments)}, did, err)
		trace.Audited = c.Transaction
	}
	return res, trace, err
}

// runPostApply tells the hook which paths were written. They stay whatever it does.
func (c Call) runPostApply(did Effect) {
	if len(did.Written.Invalidated) == 0 {
		return
	}
	args := []string{string(did.Written.Status), string(did.Artifact), string(c.Transaction)}
	if err := hooks.RunPostApply(context.Background(), c.Repo, args, did.Written.Invalidated, c.Hooks); err != nil {
		c.Warn(fmt.Sprintf("the post-apply hook failed, which changes nothing: %v", err))
	}
}

// DenyAgents is the check for a command that is only for people, but does not
// begin with an operation that says so. It audits a denial.
func DenyAgents(ctx context.Context, caller Caller) error {
	_, err := Query(Spec{Name: caller.Command}, func(context.Context, Call, struct{}) (struct{}, error) { return struct{}{}, nil }).Call(ctx, caller, struct{}{})
	return err
}

// Refuse audits a call that its client has refused already, and returns the refusal.
func Refuse(ctx context.Context, caller Caller, operation string, refusal error) (Trace, error) {
	refuse := func(context.Context, Call, string) (struct{}, Effect, error) { return struct{}{}, Effect{}, refusal }
	_, trace, err := Mutation(Spec{Name: operation, Role: verify.Reader, ForAgents: true}, refuse).Do(ctx, caller, refusal.Error())
	return trace, err
}
