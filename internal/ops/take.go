package ops

import (
	"context"
	"fmt"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/proposal/intake"
)

// take proposes edits and moves them out of the working tree. Edits are changes
// from HEAD, so one that builds on a proposal is taken first and then moved on top.
func take(ctx context.Context, s *dispatch.Session, intent Intent, from source) (*Proposed, error) {
	below, err := stackAfter(s, intent.After)
	if err != nil {
		return nil, err
	}
	if read := from.read; below.top != "" {
		intent.After = ""
		from.read = func(r *intake.Reader) ([]artifact.Change, error) {
			changes, err := read(r)
			if err != nil {
				return nil, err
			}
			return changes, below.admitEdits(ctx, s, changes)
		}
	}
	res, err := proposeFrom(ctx, s, intent, from)
	if err != nil {
		return nil, err
	}
	result, err := apply.Take(ctx, s.Store, apply.Move{ID: res.ID, Transaction: s.Transaction})
	if res.Written = written(s, result); err != nil || below.top == "" {
		return res, err
	}
	taken, err := reload(s, res.ID)
	if err != nil {
		return res, err
	}
	stacked, err := rebuild(context.WithoutCancel(ctx), s, taken, below)
	if err != nil {
		return res, fmt.Errorf("the edits are in %s, which could not be put on top of %s: %w", res.ID.Short(), below.top.Short(), err)
	}
	stacked.Written, stacked.Notes = res.Written, append(res.Notes, stacked.Notes...)
	return stacked, nil
}
