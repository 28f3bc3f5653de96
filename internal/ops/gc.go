package ops

import (
	"context"
	"errors"
	"time"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// GCRequest asks for upkeep. Auto spares proposals that were closed recently,
// whose proposers may not have read why.
type GCRequest struct{ Auto bool }

const autoGrace = 14 * 24 * time.Hour

// The operations that drop things.
var (
	GC   = dispatch.Define(dispatch.Spec{Name: "gc", Role: verify.Reader, Mutates: true}, collect)
	Drop = dispatch.Define(dispatch.Spec{Name: "gc --drop", Role: verify.Maintainer, Mutates: true}, drop)
)

func gcOptions(s *dispatch.Session, judge *judge) (refs.GCOptions, error) {
	here, err := checkout.Load(s.Repo)
	if err != nil {
		return refs.GCOptions{}, err
	}
	opts := refs.GCOptions{
		Judge: judge, Checkout: here.ID, ClosedBefore: time.Now().AddDate(1, 0, 0), // whatever the closer's clock said
		Tombstone: refs.Note{Kind: refs.Tombstone, Time: time.Now(), Author: s.Author()},
	}
	pending, err := apply.FindPending(s.Store)
	if pending != nil {
		opts.Busy = pending.Artifact
	}
	return opts, err
}

func collect(ctx context.Context, s *dispatch.Session, req GCRequest) (*refs.GCReport, error) {
	judge, err := newJudge(ctx, s)
	if err != nil {
		return nil, err
	}
	opts, err := gcOptions(s, judge)
	if err != nil {
		return nil, err
	}
	if req.Auto {
		opts.ClosedBefore = time.Now().Add(-autoGrace)
	}
	if err := releaseEdits(ctx, s); err != nil {
		return nil, err
	}
	report, err := s.Keeper.GC(ctx, opts)
	if err != nil {
		return nil, err
	}
	if judge.main != nil {
		if err := judge.main.save(); err != nil {
			return nil, err
		}
	}
	if err := forgetStates(s); err != nil {
		return nil, err
	}
	return report, s.Repo.Maintain(ctx)
}

// forgetStates drops the descriptions of tree states that no proposal is bound to.
func forgetStates(s *dispatch.Session) (err error) {
	if s.Snapshot, err = s.Store.Snapshot(); err != nil {
		return err
	}
	states := map[artifact.Digest]bool{}
	for _, id := range s.Snapshot.Proposals() {
		a, err := s.Snapshot.Artifact(id)
		if errors.Is(err, git.ErrReadFailed) {
			return err
		} else if err == nil { // a damaged proposal cannot be applied, and so needs no state
			states[a.State] = true
		}
	}
	return worktree.ForgetExcept(s.Repo, states)
}
