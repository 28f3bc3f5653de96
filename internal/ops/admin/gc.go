package admin

import (
	"context"
	"errors"
	"time"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops"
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
	GC   = ops.Mutation(ops.Spec{Name: "gc", Role: verify.Reader}, collect)
	Drop = ops.Mutation(ops.Spec{Name: "gc --drop", Role: verify.Maintainer}, drop)
)

func gcOptions(c ops.Call, rules *retentionRules) (refs.GCOptions, error) {
	here, err := checkout.Load(c.Repo)
	if err != nil {
		return refs.GCOptions{}, err
	}
	opts := refs.GCOptions{
		Judge: rules, Checkout: here.ID, ClosedBefore: time.Now().AddDate(1, 0, 0), // whatever the closer's clock said
		Tombstone: refs.Note{Kind: refs.Tombstone, Time: time.Now(), Author: c.Ident()},
	}
	pending, err := apply.FindPending(c.Store)
	if pending != nil {
		opts.Busy = pending.Artifact
	}
	return opts, err
}

func collect(ctx context.Context, c ops.Call, req GCRequest) (_ *refs.GCReport, did ops.Effect, err error) {
	rules := &retentionRules{Policy: c.Policy, repo: c.Repo}
	opts, err := gcOptions(c, rules)
	if err != nil {
		return nil, did, err
	}
	if req.Auto {
		opts.ClosedBefore = time.Now().Add(-autoGrace)
	}
	did.Changed = true // it drops things one after another
	if err := c.Author().DropAppliedEdits(ctx); err != nil {
		return nil, did, err
	}
	report, err := c.Keeper.GC(ctx, opts)
	if err != nil {
		return nil, did, err
	}
	if rules.main != nil {
		if err := rules.main.save(); err != nil {
			return nil, did, err
		}
	}
	if err := forgetStates(c.Store); err != nil {
		return nil, did, err
	}
	return report, did, c.Repo.Maintain(ctx)
}

// forgetStates drops the descriptions of tree states that no proposal is bound to.
func forgetStates(store *refs.Store) error {
	snap, err := store.Snapshot()
	if err != nil {
		return err
	}
	states := map[artifact.Digest]bool{}
	for _, id := range snap.Proposals() {
		a, err := snap.Artifact(id)
		if errors.Is(err, git.ErrReadFailed) {
			return err
		} else if err == nil { // a damaged proposal cannot be applied, and so needs no state
			states[a.State] = true
		}
	}
	return worktree.PruneMemos(store.Git(), states)
}
