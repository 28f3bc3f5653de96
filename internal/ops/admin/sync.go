package admin

import (
	"context"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// SyncRequest names a remote; empty means the default one.
type SyncRequest struct {
	Remote        git.Remote
	FetchOnly     bool
	KeepProposals bool
}

// Synced is the result of a sync.
type Synced struct {
	Remote string `json:"remote"`
	*refs.SyncReport
}

// Sync needs no role: it is how the receipts arrive that make a new policy trusted.
var Sync = ops.Mutation(ops.Spec{Name: "sync"}, synchronize)

func synchronize(ctx context.Context, c ops.Call, req SyncRequest) (_ *Synced, did ops.Effect, err error) {
	if req.Remote == "" {
		if req.Remote = c.Repo.DefaultRemote(); req.Remote == "" {
			return nil, did, fault.New(fault.NotFound, "this repository has no default remote").Next("name one, or a URL: neutron sync REMOTE")
		}
	}
	snap, err := c.Store.Snapshot()
	if err != nil {
		return nil, did, err
	}
	rules := &retentionRules{Policy: verify.LastTrusted(ctx, snap, c.Head.ID), repo: c.Repo}
	here, err := checkout.Load(c.Repo)
	if err != nil && !fault.Is(err, fault.StoreCorrupt) { // a damaged file only means that there is no anchor to restore
		return nil, did, err
	}
	report, err := c.Keeper.Sync(ctx, refs.SyncOptions{
		Remote: req.Remote, FetchOnly: req.FetchOnly, KeepProposals: req.KeepProposals, Judge: rules, Anchor: here.Anchor,
	})
	if err != nil && !fault.Is(err, fault.SyncIncomplete) {
		return nil, did, err
	}
	did.Changed = true
	return &Synced{req.Remote.String(), report}, did, err
}
