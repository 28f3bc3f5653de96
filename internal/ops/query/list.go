package query

import (
	"context"
	"slices"

	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// List reads the queue.
var List = ops.Query(ops.Spec{Name: "list", Role: verify.Reader, ForAgents: true}, list)

// ListRequest asks for the open proposals, or for all.
type ListRequest struct {
	All   bool
	Quick bool // do not look at the working tree, so that none is marked stale
}

// Queue is a list of proposals, oldest first.
type Queue struct {
	Proposals []Summary `json:"proposals"`
}

func list(ctx context.Context, c ops.Call, req ListRequest) (*Queue, error) {
	v, err := newViewer(c)
	if err != nil {
		return nil, err
	}
	ids := c.Proposals.Snapshot.Proposals()
	if req.All {
		recorded, err := c.Proposals.Snapshot.Recorded()
		if err != nil {
			return nil, err
		}
		ids = slices.Compact(slices.Sorted(slices.Values(append(ids, recorded...))))
	}
	queue := &Queue{Proposals: []Summary{}}
	var waiting []*refs.Artifact
	for _, p := range c.Proposals.InOrder(ids) {
		view := v.view(p)
		view.Elsewhere = view.State.Waiting() && !view.Here && view.Range == ""
		// A closed proposal stays listed while it holds someone's edits, unless a
		// later version is listed in its place.
		if req.All || view.State.Open() || v.holders[p.ID] == p.ID && !c.Proposals.Latest(p.ID).Open() {
			queue.Proposals = append(queue.Proposals, view.Summary)
		}
		if view.waitsHere() && !req.Quick {
			waiting = append(waiting, p.Artifact)
		}
	}
	stale := c.Proposals.StaleReasons(ctx, waiting)
	for i, listed := range queue.Proposals {
		queue.Proposals[i].Stale = stale[listed.ID]
	}
	return queue, nil
}
