package propose

import (
	"cmp"
	"context"
	"errors"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/proposal/submit"
)

// ReviseText is Text for the next version of an open proposal. It lets an agent
// that has no draft answer a request for changes.
var ReviseText = ops.Mutation(proposing, reviseText)

// ReviseTextRequest has the whole of the new change, and not its difference from the target's.
type ReviseTextRequest struct {
	ops.Target
	TextRequest
}

func reviseText(ctx context.Context, c ops.Call, req ReviseTextRequest) (_ *ops.Proposed, did ops.Effect, err error) {
	old, err := c.Proposals.FindOpen(req.ID)
	if err != nil {
		return nil, did, err
	}
	if req.After == "" {
		below, _, err := c.Proposals.ResolveBase(old)
		if err != nil {
			return nil, did, err
		}
		req.After = string(below.Top)
	} else if err := checkNotAbove(c, req.After, old.ID); err != nil {
		return nil, did, err
	}
	req.Task = cmp.Or(req.Task, old.Task)
	read := func(r *intake.Reader) ([]artifact.Change, error) {
		if req.Patch != "" {
			return r.PatchText(ctx, req.Patch)
		}
		return r.Text(ctx, req.Text)
	}
	stored, err := c.Author().Revise(ctx, c.Proposals.Of(old), req.Intent, submit.Source{Read: read})
	if errors.Is(err, submit.ErrNotRevised) {
		err = fault.New(fault.InvalidInput, "this is the same change as %s", old.ID.Short()).Next("change it, or reply to the feedback instead")
	} else if err == nil {
		stored.Notes = append(stored.Notes, noteDependents(c.Proposals, old.ID)...)
	}
	return ops.Submitted(stored, err)
}

// checkNotAbove refuses to build a proposal's next version on that proposal, directly or not.
func checkNotAbove(c ops.Call, after string, old artifact.ID) error {
	below, err := c.Proposals.StackOn(after)
	for _, a := range below.Waiting {
		if a.ID == old {
			return fault.New(fault.InvalidInput, "a new version of %s cannot build on the old one", old.Short()).Next("leave out after, and give the whole change")
		}
	}
	return err
}
