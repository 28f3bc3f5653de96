package ops

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Written is part of the result of every operation that writes to the working tree.
type Written struct {
	Transaction refs.TransactionID `json:"transaction_id"`
	Status      apply.Status       `json:"status"`
	Invalidated []artifact.Path    `json:"invalidated_paths"`
	KeptIn      string             `json:"kept_in,omitempty"`
}

// written also tells the audit log what happened.
func written(s *dispatch.Session, result apply.Result) *Written {
	if result.Artifact != "" {
		s.Effect.Artifact = result.Artifact
	}
	if result.Receipt != "" {
		s.Effect.Evidence = result.Receipt
	}
	s.Effect.Wrote, s.Effect.Restored = result.Status != apply.Untouched, result.Status == apply.RolledBack
	return &Written{result.Transaction, result.Status, append([]artifact.Path{}, result.Invalidated...), result.KeptIn}
}

// Outcome is the result of a transaction.
type Outcome struct {
	ID artifact.ID `json:"id,omitempty"`
	*Written
	Commit   artifact.ObjectID `json:"commit,omitempty"`
	Unlocked []string          `json:"removed_locks,omitempty"`
	Edited   []artifact.Path   `json:"edited_paths,omitempty"`

	StillKept []artifact.Path `json:"still_kept,omitempty"` // the edits that restore could not give back
	Location  string          `json:"-"`                    // where git finds them
}

func outcome(s *dispatch.Session, result apply.Result) *Outcome {
	return &Outcome{ID: result.Artifact, Written: written(s, result), Commit: result.Commit, Unlocked: result.Unlocked, Edited: result.Edited}
}

// ApplyRequest asks for an artifact to be written.
type ApplyRequest struct {
	Target
	Commit     bool
	Wait       time.Duration
	HookOutput io.Writer     `json:"-"`
	After      []artifact.ID `json:",omitempty"` // for Check: take these as applied
}

// Checked says that an apply would pass its checks now.
type Checked struct {
	ID artifact.ID `json:"id"`
}

// RestoreRequest asks for taken edits to be given back, or forgotten.
type RestoreRequest struct {
	Target
	Drop bool
}

// The operations on the working tree. Recover and Restore need no role: they
// give users their own work back, whatever has become of the policy.
var (
	Apply   = dispatch.Define(dispatch.Spec{Name: "apply", Role: verify.Developer, Mutates: true}, applyArtifact)
	Check   = dispatch.Define(dispatch.Spec{Name: "check", Role: verify.Reader, Inert: true}, check)
	Recover = dispatch.Define(dispatch.Spec{Name: "recover", Mutates: true}, recoverTree)
	Restore = dispatch.Define(dispatch.Spec{Name: "restore", Mutates: true}, restore)
)

func applyArtifact(ctx context.Context, s *dispatch.Session, req ApplyRequest) (*Outcome, error) {
	id, err := resolveForApply(s, req.ID)
	if err != nil {
		return nil, err
	}
	result, err := apply.Apply(ctx, s.Store, apply.Request{
		ID: id, Signer: s.Signer, Author: s.Author(), Transaction: s.Transaction,
		Wait: req.Wait, Commit: req.Commit, HookOutput: req.HookOutput,
	})
	if result.Status == apply.Applied {
		if err := releaseEdits(context.WithoutCancel(ctx), s); err != nil {
			s.Warn("the edits kept for an earlier version were not dropped: " + err.Error())
		}
	}
	return outcome(s, result), adviseOnStack(s, id, nil, err)
}

// resolveForApply does not say "not found" when the ledger that would know the
// id has been lost.
func resolveForApply(s *dispatch.Session, prefix string) (artifact.ID, error) {
	id, err := s.Snapshot.Resolve(prefix)
	if fault.Is(err, fault.NotFound) {
		if lost := checkLedger(s); lost != nil {
			return "", lost
		}
	}
	return id, err
}

func check(ctx context.Context, s *dispatch.Session, req ApplyRequest) (*Checked, error) {
	id, err := resolveForApply(s, req.ID)
	if err == nil {
		err = apply.Check(ctx, s.Store, apply.Request{ID: id, Wait: req.Wait, Commit: req.Commit}, req.After...)
	}
	if err != nil {
		return nil, adviseOnStack(s, id, req.After, err)
	}
	return &Checked{id}, nil
}

func recoverTree(ctx context.Context, s *dispatch.Session, req apply.RecoverOptions) (*Outcome, error) {
	if err := s.Repo.NeedWorkTree(); err != nil {
		return nil, err
	}
	result, err := apply.Recover(ctx, s.Store, req)
	return outcome(s, result), err
}

func restore(ctx context.Context, s *dispatch.Session, req RestoreRequest) (*Outcome, error) {
	id, err := findKeeper(s, req.Target)
	if err != nil {
		return nil, err
	}
	if req.Drop {
		if _, err := s.Keeper.Taken(id); fault.Is(err, fault.NotFound) {
			return nil, err
		}
		return outcome(s, apply.Result{Artifact: id, Transaction: s.Transaction, Status: apply.Untouched}), s.Keeper.DropTaken(id)
	}
	partly := slices.ContainsFunc(later(s, id), func(next artifact.ID) bool {
		history, err := s.Snapshot.History(next)
		return err == nil && len(history.Receipts) > 0
	})
	result, err := apply.Restore(ctx, s.Store, apply.Move{ID: id, Transaction: s.Transaction, Partly: partly})
	res := outcome(s, result)
	if taken, gone := s.Keeper.Taken(id); err == nil && gone == nil {
		if a, err := s.Snapshot.Artifact(id); err == nil {
			res.StillKept, res.Location = taken.Remaining(a).Paths(), taken.Location()
		}
	}
	return res, err
}

// findKeeper returns the version under which a proposal's edits are kept, even
// if gc has collected the one that is named.
func findKeeper(s *dispatch.Session, named Target) (artifact.ID, error) {
	taken, err := s.Keeper.AllTaken()
	if err != nil {
		return "", err
	}
	a, err := named.load(s)
	if err == nil {
		return cmp.Or(keepers(s, taken)[a.ID], a.ID), nil
	} else if fault.Is(err, fault.NotFound) {
		if id := keepers(s, taken)[s.Snapshot.Remembered(named.ID)]; id != "" {
			return id, nil
		}
	}
	return "", err
}

// Invalidation implements dispatch.Writer.
func (w *Written) Invalidation() dispatch.Invalidation {
	return dispatch.Invalidation{Status: string(w.Status), Paths: w.Invalidated}
}
