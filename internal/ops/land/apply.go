// Package land has the operations that write to the working tree, through package
// apply. Nothing in internal/agent may import it.
package land

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/refs"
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
}

// Checked says that an apply would pass its checks now.
type Checked struct {
	ID artifact.ID `json:"id"`
}

// Apply writes an approved proposal. Check makes the same checks and writes nothing.
var (
	Apply = ops.Mutation(ops.Spec{Name: "apply", Role: verify.Developer}, applyArtifact)
	Check = ops.Query(ops.Spec{Name: "check", Role: verify.Reader, Inert: true}, check)
)

func applyArtifact(ctx context.Context, c ops.Call, req ApplyRequest) (_ *Outcome, did ops.Effect, err error) {
	id, err := resolveForApply(c, req.ID)
	if err != nil {
		return nil, did, err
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
	return res, did, adviseOnStack(c, id, nil, err)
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
		return nil, adviseOnStack(c, id, req.After, err)
	}
	return &Checked{id}, nil
}

// adviseOnStack gives a refusal for a waiting predecessor the step that can be
// taken now: on the lowest one, which may need approval first.
func adviseOnStack(c ops.Call, id artifact.ID, assumed []artifact.ID, refusal error) error {
	if !fault.Is(refusal, fault.StaleGraph) {
		return refusal
	}
	a, err := c.Proposals.Snapshot.Artifact(id)
	if err != nil {
		return refusal
	}
	below, err := c.Proposals.StackUnder(a)
	if err != nil {
		return fault.From(refusal).Next("%s", fault.From(err).Hint)
	}
	next := slices.IndexFunc(below.Waiting, func(a *refs.Artifact) bool { return !slices.Contains(assumed, a.ID) })
	if next < 0 {
		return refusal
	}
	first := c.Proposals.Of(below.Waiting[next])
	if status := c.Proposals.Status(first, c.Local(), time.Now()); status.State == proposal.Approved && status.Here {
		return fault.From(refusal).Next("run 'neutron apply %s' first", first.ID.Short())
	}
	return fault.From(refusal).Next("%s needs approval for this checkout; run 'neutron approve %[1]s --apply' first", first.ID.Short())
}
