package query

import (
	"context"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/verify"
)

// Wait blocks until a proposal, or the last one that supersedes it, is decided.
// It succeeds if that is approved or applied, and gives its status beside an
// error too. A wait for feedback also succeeds on a request for changes that the
// proposer has not answered.
var Wait = ops.Query(ops.Spec{Name: "wait", Role: verify.Reader, ForAgents: true}, wait)

// WaitRequest bounds the wait.
type WaitRequest struct {
	ops.Target
	Timeout  time.Duration // zero for none
	Feedback bool
}

// Validate refuses a negative timeout.
func (r WaitRequest) Validate() error {
	if r.Timeout < 0 {
		return fault.New(fault.InvalidInput, "the timeout is negative").Next("give one such as 10m, or none to wait without end")
	}
	return nil
}

// Each poll lists the refs, so the pauses grow.
const (
	firstPause   = 50 * time.Millisecond
	longestPause = time.Second
)

func wait(ctx context.Context, c ops.Call, req WaitRequest) (*ProposalStatus, error) {
	p, err := c.Proposals.FindLatest(req.ID)
	if err != nil {
		return nil, err
	}
	waiting := ctx
	if req.Timeout > 0 {
		var stop func()
		waiting, stop = context.WithTimeout(ctx, req.Timeout)
		defer stop()
	}
	id, decided, verdict := req.decision(ctx, c, p.ID)
	for pause := firstPause; !decided && waiting.Err() == nil; pause = min(pause+pause/8, longestPause) {
		select {
		case <-waiting.Done():
		case <-time.After(pause):
		}
		if current, err := reloadIfChanged(context.WithoutCancel(ctx), c.Proposals); err != nil {
			return nil, err
		} else if current != nil {
			c.Proposals, c.Policy, c.Head = *current, current.Policy, current.Head
			id, decided, verdict = req.decision(ctx, c, id)
		}
	}
	switch {
	case decided:
	case ctx.Err() != nil:
		verdict = ctx.Err()
	default:
		verdict = fault.New(fault.TimedOut, "nobody has decided on %s yet", id.Short()).
			Next("wait again; a decision made in another clone shows only after 'neutron sync'")
	}
	res, err := status(context.WithoutCancel(ctx), c, ops.Target{ID: string(id)})
	if verdict != nil {
		return res, verdict
	}
	return res, err
}

// reloadIfChanged returns the proposals as they are now, or nil if the store has not changed.
func reloadIfChanged(ctx context.Context, old proposal.Set) (*proposal.Set, error) {
	store := old.Snapshot.Store()
	snap, err := store.Snapshot()
	if err != nil || snap.Same(old.Snapshot) {
		return nil, err
	}
	// An approval counts only under the policy that it was given under.
	head, err := store.Git().Head()
	if err != nil {
		return nil, err
	}
	policy, _, err := verify.InForce(ctx, snap, head.ID)
	return new(proposal.NewSet(ctx, snap, policy, head)), err
}

// decision returns the latest version of a proposal, whether the wait for it is
// over, and the error to end it with, if any.
func (r WaitRequest) decision(ctx context.Context, c ops.Call, id artifact.ID) (last artifact.ID, decided bool, verdict error) {
	set := c.Proposals
	p := set.Latest(id)
	switch {
	case p.Damage != nil:
		return p.ID, true, p.Damage
	case p.Closed():
		return p.ID, true, set.CheckOpen(p)
	case p.Artifact == nil && !p.Applied(): // the supersession note has arrived before the new version
		return id, false, nil
	case p.Applied() || set.Status(p, c.Local(), time.Now()).State != proposal.Pending:
		return p.ID, true, nil
	}
	if verdict = set.CheckNotAbandoned(p); verdict != nil || !r.Feedback {
		return p.ID, verdict != nil, verdict
	}
	said, unreadable := set.Feedback(context.WithoutCancel(ctx), p)
	if len(said.Unanswered()) > 0 {
		return p.ID, true, nil
	}
	return p.ID, unreadable != nil, unreadable
}
