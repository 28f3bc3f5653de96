// Package land has the operations that write to the working tree, through package
// apply. Nothing in internal/agent may import it.
package land

import (
	"context"
	"io"
	"time"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/verify"
)

// Outcome is the result of a transaction.
type Outcome struct {
	ID artifact.ID `json:"id,omitempty"`
	*ops.Written
	Commit   artifact.ObjectID `json:"commit,omitempty"`
	Unlocked []string          `json:"removed_locks,omitempty"`
	Edited   []artifact.Path   `json:"edited_paths,omitempty"`

	StillKept []artifact.Path `json:"still_kept,omitempty"` // the edits that restore could not give back
	Location  string          `json:"-"`                    // where git finds them
}

// outcomeOf describes a transaction to the client and to the audit log.
func outcomeOf(result apply.Result) (*Outcome, ops.Effect) {
	written := &ops.Written{Transaction: result.Transaction, Status: result.Status, Invalidated: append([]artifact.Path{}, result.Invalidated...), KeptIn: result.KeptIn}
	return &Outcome{ID: result.Artifact, Written: written, Commit: result.Commit, Unlocked: result.Unlocked, Edited: result.Edited},
		ops.Effect{Artifact: result.Artifact, Evidence: result.Receipt, Changed: len(result.Unlocked) > 0, Written: written}
}

// ApplyRequest asks for an artifact to be written.
type ApplyRequest struct {
	ops.Target
	Commit     bool
	Wait       time.Duration
	HookOutput io.Writer     `json:"-"`
	After      []artifact.ID `json:",omitempty"` // for Check: take these as applied
	// BranchKnown says that the user was told already if the proposal began on another branch.
	BranchKnown bool `json:"-"`
}

// Checked says that an apply would pass its checks now.
type Checked struct {
	ID artifact.ID `json:"id"`
}

// Apply writes an approved proposal. Check makes the same checks and writes nothing.
var (
	Apply = ops.Mutation(ops.Spec{Name: "apply", Role: verify.Developer, ReceiptOnly: true}, applyArtifact)
	Check = ops.Query(ops.Spec{Name: "check", Role: verify.Reader, Inert: true}, check)
)

func applyArtifact(ctx context.Context, c ops.Call, req ApplyRequest) (_ *Outcome, did ops.Effect, err error) {
	id, err := resolveForApply(c, req.ID)
	if err != nil {
		return nil, did, err
	}
	if notice := c.Proposals.BranchNotice(id, c.Repo.Branch()); notice != "" && !req.BranchKnown {
		c.Warn(notice)
	}
	result, err := apply.Apply(ctx, c.Store, apply.Request{
		ID: id, Signer: c.Signer, Author: c.Ident(), Transaction: c.Transaction,
		Wait: req.Wait, Commit: req.Commit, HookOutput: req.HookOutput,
	})
	if result.Status == apply.Applied {
		if err := c.Author().DropAppliedEdits(context.WithoutCancel(ctx)); err != nil {
			c.Warn("the edits kept for an earlier version were not dropped: " + err.Error())
		}
	}
	res, did := outcomeOf(result)
	return res, did, c.Proposals.AdviseOnStack(id, nil, c.Local, err)
}

// resolveForApply does not say "not found" when the ledger that would know the
// id has been lost.
func resolveForApply(c ops.Call, prefix string) (artifact.ID, error) {
	id, err := c.Proposals.Snapshot.Resolve(prefix)
	if fault.Is(err, fault.NotFound) {
		if lost := c.CheckLedger(); lost != nil {
			return "", lost
		}
	}
	return id, err
}

func check(ctx context.Context, c ops.Call, req ApplyRequest) (*Checked, error) {
	id, err := resolveForApply(c, req.ID)
	if err == nil {
		err = apply.Check(ctx, c.Store, apply.Request{ID: id, Wait: req.Wait, Commit: req.Commit}, req.After...)
	}
	if err != nil {
		return nil, c.Proposals.AdviseOnStack(id, req.After, c.Local, err)
	}
	return &Checked{id}, nil
}
