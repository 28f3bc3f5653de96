package ops

import (
	"context"
	"time"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/checkout"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/worktree"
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

func gcOptions(ctx context.Context, s *dispatch.Session) (refs.GCOptions, error) {
	judge, err := newJudge(ctx, s)
	if err != nil {
		return refs.GCOptions{}, err
	}
	here, err := checkout.Load(s.Repo)
	opts := refs.GCOptions{
		Judge: judge, Checkout: here.ID, ClosedBefore: time.Now().AddDate(1, 0, 0), // whatever the closer's clock said
		Tombstone: refs.Note{Kind: refs.Tombstone, Time: time.Now(), Author: s.Author()},
	}
	if pending, _ := apply.FindPending(s.Store); pending != nil {
		opts.Busy = pending.Artifact
	}
	return opts, err
}

func collect(ctx context.Context, s *dispatch.Session, req GCRequest) (*refs.GCReport, error) {
	opts, err := gcOptions(ctx, s)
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
	if s.Snapshot, err = s.Store.Snapshot(); err != nil {
		return nil, err
	}
	states := map[artifact.Digest]bool{}
	for _, id := range s.Snapshot.Proposals() {
		if a, err := s.Snapshot.Artifact(id); err == nil {
			states[a.State] = true
		}
	}
	if err := worktree.ForgetExcept(s.Repo, states); err != nil {
		return nil, err
	}
	return report, s.Repo.Maintain(ctx)
}
