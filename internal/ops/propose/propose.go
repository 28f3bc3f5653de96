// Package propose has the operations that add, revise or withdraw a proposal.
// None signs or writes to the working tree, so agents may call them all.
package propose

import (
	"context"
	"io"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/proposal/submit"
	"github.com/neutron/neutron/verify"
)

// The operations that store a change as a new proposal.
var (
	Propose = ops.Mutation(proposing, propose)
	Patch   = ops.Mutation(proposing, proposePatch)
	Text    = ops.Mutation(proposing, proposeText)
)

var proposing = ops.Spec{Name: "propose", Role: verify.Proposer, ForAgents: true}

// Request names one source of a change on this machine: a patch file, commits,
// a directory, or files to set and delete.
type Request struct {
	submit.Intent
	Patch  string
	From   string
	Dir    string
	Set    []string
	Delete []string
	Stdin  io.Reader `json:"-"`
}

func propose(ctx context.Context, c ops.Call, req Request) (*ops.Proposed, ops.Effect, error) {
	read := func(r *intake.Reader) ([]artifact.Change, error) {
		switch {
		case req.Patch != "":
			return r.Patch(ctx, req.Patch, req.Stdin)
		case req.From != "":
			return r.Commits(ctx, req.From)
		case req.Dir != "":
			return r.Dir(ctx, req.Dir)
		}
		return r.Files(ctx, req.Set, req.Delete, req.Stdin)
	}
	return ops.Submitted(c.Author().Propose(ctx, req.Intent, submit.Source{Read: read, WholeTree: req.Dir != ""}))
}

// PatchRequest carries the patch itself. Like TextRequest it can name no file
// to be read, so it is safe to take from a remote caller.
type PatchRequest struct {
	submit.Intent
	Patch string
}

func proposePatch(ctx context.Context, c ops.Call, req PatchRequest) (*ops.Proposed, ops.Effect, error) {
	read := func(r *intake.Reader) ([]artifact.Change, error) { return r.PatchText(ctx, req.Patch) }
	return ops.Submitted(c.Author().Propose(ctx, req.Intent, submit.Source{Read: read}))
}

// TextRequest carries whole files, edits and deletions.
type TextRequest struct {
	submit.Intent
	intake.Text
}

func proposeText(ctx context.Context, c ops.Call, req TextRequest) (*ops.Proposed, ops.Effect, error) {
	read := func(r *intake.Reader) ([]artifact.Change, error) { return r.Text(ctx, req.Text) }
	return ops.Submitted(c.Author().Propose(ctx, req.Intent, submit.Source{Read: read}))
}
