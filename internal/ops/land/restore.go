package land

import (
	"cmp"
	"context"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/refs"
)

// Recover and Restore need no role: they give users their own work back,
// whatever has become of the policy.
var (
	Recover = ops.Mutation(ops.Spec{Name: "recover"}, recoverTree)
	Restore = ops.Mutation(ops.Spec{Name: "restore"}, restore)
)

func recoverTree(ctx context.Context, c ops.Call, req apply.RecoverOptions) (_ *Outcome, did ops.Effect, err error) {
	if err := c.Repo.NeedWorkTree(); err != nil {
		return nil, did, err
	}
	result, err := apply.Recover(ctx, c.Store, req)
	res, did := outcomeOf(result)
	return res, did, err
}

// RestoreRequest asks for taken edits to be given back, or forgotten.
type RestoreRequest struct {
	ops.Target
	Drop bool
}

func restore(ctx context.Context, c ops.Call, req RestoreRequest) (_ *Outcome, did ops.Effect, err error) {
	snap, err := c.Store.Snapshot()
	if err != nil {
		return nil, did, err
	}
	id, err := findEditHolder(c.Keeper, snap, req.ID)
	if err != nil {
		return nil, did, err
	}
	if req.Drop {
		if _, err := c.Keeper.Taken(id); fault.Is(err, fault.NotFound) {
			return nil, did, err
		}
		res, did := outcomeOf(apply.Result{Artifact: id, Transaction: c.Transaction, Status: apply.Untouched})
		return res, did, c.Keeper.DropTaken(id)
	}
	result, err := apply.Restore(ctx, c.Store, apply.Move{ID: id, Transaction: c.Transaction, Partly: proposal.HasLaterReceipt(snap, id)})
	res, did := outcomeOf(result)
	if taken, gone := c.Keeper.Taken(id); err == nil && gone == nil {
		if a, err := snap.Artifact(id); err == nil {
			res.StillKept, res.Location = taken.Remaining(a).Paths(), taken.Location()
		}
	}
	return res, did, err
}

// findEditHolder returns the version under which a proposal's edits are kept,
// even if gc has dropped the one that is named.
func findEditHolder(keeper refs.Keeper, snap *refs.Snapshot, prefix string) (artifact.ID, error) {
	taken, err := keeper.AllTaken()
	if err != nil {
		return "", err
	}
	holders := proposal.EditHolders(snap, taken)
	a, err := proposal.Set{Snapshot: snap}.Load(prefix)
	if err == nil {
		return cmp.Or(holders[a.ID], a.ID), nil
	} else if fault.Is(err, fault.NotFound) {
		if id := holders[snap.Remembered(prefix)]; id != "" {
			return id, nil
		}
	}
	return "", err
}
