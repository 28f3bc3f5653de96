package ops

import (
	"context"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/verify"
)

// List reads the queue.
var List = dispatch.Define(dispatch.Spec{Name: "list", Role: verify.Reader}, list)

// ListRequest asks for the open proposals, or for all.
type ListRequest struct {
	All   bool
	Quick bool // do not look at the working tree, so that none is marked stale
}

// Queue is a list of proposals, oldest first.
type Queue struct {
	Proposals []Summary `json:"proposals"`
}

func list(ctx context.Context, s *dispatch.Session, req ListRequest) (*Queue, error) {
	v, err := newViewer(s)
	if err != nil {
		return nil, err
	}
	ids := s.Snapshot.Proposals()
	if req.All {
		recorded, err := s.Snapshot.Recorded()
		if err != nil {
			return nil, err
		}
		ids = slices.Compact(slices.Sorted(slices.Values(append(ids, recorded...))))
	}
	queue := &Queue{Proposals: []Summary{}}
	var waiting []artifact.ID
	for _, id := range ids {
		view := v.viewOf(id)
		view.Elsewhere = (view.State == Pending || view.State == Approved) && !view.Here && view.Range == ""
		// A closed proposal stays in sight while it holds someone's edits, unless
		// a later version stands for it.
		if req.All || view.State.Open() || v.taken[id] && !latest(s, id).open() {
			queue.Proposals = append(queue.Proposals, view.Summary)
		}
		if view.waitsHere() && !req.Quick {
			waiting = append(waiting, id)
		}
	}
	stale := staleAmong(ctx, s, waiting)
	for i, proposal := range queue.Proposals {
		queue.Proposals[i].Stale = stale[proposal.ID]
	}
	queue.sort()
	return queue, nil
}

// sort puts the oldest first, but no proposal before the one that it builds on.
func (q *Queue) sort() {
	slices.SortStableFunc(q.Proposals, func(a, b Summary) int { return a.Time.Compare(b.Time) })
	unplaced := map[artifact.ID]Summary{}
	for _, proposal := range q.Proposals {
		unplaced[proposal.ID] = proposal
	}
	sorted := make([]Summary, 0, len(q.Proposals))
	var place func(artifact.ID)
	place = func(id artifact.ID) {
		if proposal, found := unplaced[id]; found {
			delete(unplaced, id)
			place(proposal.After)
			sorted = append(sorted, proposal)
		}
	}
	for _, proposal := range q.Proposals {
		place(proposal.ID)
	}
	q.Proposals = sorted
}
