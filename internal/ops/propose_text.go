package ops

import (
	"context"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/proposal/intake"
)

// PatchRequest carries the patch itself. Like TextRequest it can name no file
// to be read, so it is safe to take from a remote caller.
type PatchRequest struct {
	Intent
	Patch string
}

// TextRequest carries whole files, edits and deletions.
type TextRequest struct {
	Intent
	intake.Text
}

// The operations that propose what the request spells out.
var (
	ProposePatch = dispatch.Define(proposing, proposePatch)
	ProposeText  = dispatch.Define(proposing, proposeText)
)

func proposePatch(ctx context.Context, s *dispatch.Session, req PatchRequest) (*Proposed, error) {
	return proposeFrom(ctx, s, req.Intent, source{read: func(r *intake.Reader) ([]artifact.Change, error) {
		return r.PatchText(ctx, req.Patch)
	}})
}

func proposeText(ctx context.Context, s *dispatch.Session, req TextRequest) (*Proposed, error) {
	return proposeFrom(ctx, s, req.Intent, source{read: func(r *intake.Reader) ([]artifact.Change, error) {
		return r.Text(ctx, req.Text)
	}})
}
