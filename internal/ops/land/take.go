package land

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/proposal/submit"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Take proposes uncommitted edits and moves them out of the working tree.
var Take = ops.Mutation(ops.Spec{Name: "propose", Role: verify.Proposer}, take)

// TakeRequest names the edits.
type TakeRequest struct {
	submit.Intent
	Paths []string // files and directories, as typed; none for all
}

// Edits are changes from HEAD, so those that build on a proposal are taken first
// and then rebased onto it.
func take(ctx context.Context, c ops.Call, req TakeRequest) (_ *ops.Proposed, did ops.Effect, err error) {
	below, err := c.Proposals.StackOn(req.After)
	if err != nil {
		return nil, did, err
	}
	req.After = ""
	read := func(r *intake.Reader) ([]artifact.Change, error) {
		edits, err := r.Edits(ctx, req.Paths)
		if err == nil && below.Top != "" {
			err = checkFitsOn(ctx, c.Repo, below, edits)
		}
		return edits, err
	}
	res, did, err := ops.Submitted(c.Author().Propose(ctx, req.Intent, submit.Source{Read: read, WholeTree: true, InWorktree: true}))
	if err != nil {
		return nil, did, err
	}
	result, err := apply.Take(ctx, c.Store, apply.Move{ID: res.ID, Transaction: c.Transaction})
	moved, _ := outcomeOf(result)
	res.Written, did.Written = moved.Written, moved.Written
	if err != nil || below.Top == "" {
		return res, did, err
	}
	author, taken, err := reload(c.Author(), res.ID)
	if err != nil {
		return res, did, err
	}
	stacked, err := author.Rebase(context.WithoutCancel(ctx), taken, below)
	if err != nil {
		return res, did, fmt.Errorf("the edits are in %s, which could not be put on top of %s: %w", res.ID.Short(), below.Top.Short(), err)
	}
	stacked.Notes = append(res.Notes, stacked.Notes...)
	res.Stored, did.Artifact, did.Evidence = stacked, stacked.ID, artifact.Digest(stacked.ID)
	return res, did, nil
}

// reload takes a new snapshot, and finds in it an artifact that was just stored.
func reload(author submit.Author, id artifact.ID) (submit.Author, *refs.Artifact, error) {
	author, err := author.Reload()
	if err != nil {
		return author, nil, err
	}
	a, err := author.Snapshot.Artifact(id)
	return author, a, err
}

// checkFitsOn refuses uncommitted edits that, once taken, could not be put on top
// of the stack.
func checkFitsOn(ctx context.Context, repo *git.Repo, below proposal.Stack, edits artifact.Changes) error {
	tree, err := worktree.Open(ctx, repo, artifact.BindPaths)
	if err != nil {
		return err
	}
	if err := cmp.Or(tree.Assume(ctx, edits.Inverse()), below.AssumeIn(ctx, tree)); err != nil {
		return err
	}
	_, err = (&intake.Reader{Repo: repo, Tree: tree}).Replay(ctx, intake.DeltasOf(edits))
	if conflicts, ok := errors.AsType[intake.Conflicts](err); ok {
		return fault.New(fault.InvalidInput, "the edits conflict with %s in %w", below.Top.Short(), conflicts).
			Next("change that proposal with 'neutron amend %s', or give whole files with --set", below.Top.Short())
	}
	return err
}
