package ops

import (
	"cmp"
	"context"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/verify"
)

// Wait blocks until a proposal, or the last one that supersedes it, is decided.
// It succeeds if that is approved or applied, and gives its standing beside an
// error too.
var Wait = dispatch.Define(dispatch.Spec{Name: "wait", Role: verify.Reader}, wait)

// WaitRequest bounds the wait.
type WaitRequest struct {
	Target
	Timeout time.Duration // zero for none
}

// Validate refuses a negative timeout.
func (r WaitRequest) Validate() error {
	if r.Timeout < 0 {
		return fault.New(fault.InvalidInput, "the timeout is negative").Next("give one such as 10m, or none to wait without end")
	}
	return nil
}

// Each look lists the refs, so looks thin out over time.
const (
	firstPause   = 50 * time.Millisecond
	longestPause = time.Second
)

func wait(ctx context.Context, s *dispatch.Session, req WaitRequest) (*Standing, error) {
	a, err := req.load(s)
	if fault.Is(err, fault.NotFound) {
		a, err = Target{cmp.Or(string(heirOf(s, req.ID)), req.ID)}.load(s)
	}
	if err != nil {
		return nil, err
	}
	waiting := ctx
	if req.Timeout > 0 {
		var stop func()
		waiting, stop = context.WithTimeout(ctx, req.Timeout)
		defer stop()
	}
	id, decided, verdict := decision(s, a.ID)
	for pause := firstPause; !decided && waiting.Err() == nil; pause = min(pause+pause/8, longestPause) {
		select {
		case <-waiting.Done():
		case <-time.After(pause):
		}
		if news, err := lookAgain(context.WithoutCancel(ctx), s); err != nil {
			return nil, err
		} else if news {
			id, decided, verdict = decision(s, id)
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
	res, err := status(context.WithoutCancel(ctx), s, Target{string(id)})
	if verdict != nil {
		return res, verdict
	}
	return res, err
}

// lookAgain brings the session up to date, and reports whether the store changed.
func lookAgain(ctx context.Context, s *dispatch.Session) (news bool, err error) {
	snap, err := s.Store.Snapshot()
	if err != nil || snap.Same(s.Snapshot) {
		return false, err
	}
	// An approval counts only under the policy that it was given under.
	if s.Head, err = s.Repo.Head(); err != nil {
		return false, err
	}
	s.Snapshot = snap
	s.Policy, _, err = verify.InForce(ctx, snap, s.Head.ID)
	return true, err
}

// decision returns the latest version of a proposal, whether the wait for it is
// over, and the bad news if there is any.
func decision(s *dispatch.Session, id artifact.ID) (last artifact.ID, decided bool, verdict error) {
	v := latest(s, id)
	switch {
	case v.damage != nil:
		return v.id, true, v.damage
	case v.applied:
		return v.id, true, nil
	case v.closed():
		return v.id, true, s.Policy.CheckOpen(v.id, v.notes)
	case v.artifact == nil: // its note has come ahead of it
		return id, false, nil
	}
	viewer, err := newViewer(s)
	if err != nil {
		return v.id, true, err
	}
	if viewer.view(v.artifact).State != Pending {
		return v.id, true, nil
	}
	// Nobody will review a proposal whose footing was turned down.
	seen := map[artifact.ID]bool{}
	for above := v; above.open() && above.artifact.Predecessor != "" && !seen[above.id]; {
		seen[above.id], above = true, latest(s, above.artifact.Predecessor)
		if above.closed() {
			return v.id, true, fault.New(fault.StaleGraph, "%s builds on %s, which was %s", v.id.Short(), above.id.Short(), closedStates[above.closing.Kind]).
				Next("see why with 'neutron status %s'; to go on without it, run 'neutron refresh %s'", above.id.Short(), v.id.Short())
		}
	}
	return v.id, false, nil
}
