package ops

import (
	"context"
	"maps"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/refs"
)

// DroppedContent is an artifact whose blobs were taken back.
type DroppedContent struct {
	ID       artifact.ID   `json:"id"`
	Applied  bool          `json:"applied"`
	Versions []artifact.ID `json:"also_dropped,omitempty"`  // its closed versions
	Remains  []artifact.ID `json:"may_remain_in,omitempty"` // what is for the caller to decide
	Unseen   []artifact.ID `json:"not_here,omitempty"`      // versions that only other clones can have
}

func drop(ctx context.Context, s *dispatch.Session, req Target) (*DroppedContent, error) {
	a, err := req.load(s)
	if fault.Is(err, fault.NotFound) && s.Snapshot.Remembered(req.ID) != "" { // gc has been here, but not everywhere
		if v := versionOf(s, s.Snapshot.Remembered(req.ID)); v.artifact != nil {
			a, err, s.Effect.Artifact = v.artifact, nil, v.id
		}
	}
	if err != nil {
		return nil, err
	}
	judge, err := newJudge(ctx, s)
	if err != nil {
		return nil, err
	}
	opts, err := gcOptions(s, judge)
	if err != nil {
		return nil, err
	}
	taken, err := s.Keeper.AllTaken()
	if err != nil {
		return nil, err
	}
	res := &DroppedContent{ID: a.ID, Applied: versionOf(s, a.ID).applied}
	var closed []*refs.Artifact
	closed, res.Remains, res.Unseen = sharers(s, a)
	// a comes last, so that the same command finishes what was cut short.
	doomed := slices.Concat(closed, []*refs.Artifact{a})
	for _, d := range doomed {
		if opts.Busy == d.ID {
			return nil, fault.New(fault.UnknownMutationState, "a transaction of %s has not finished", d.ID.Short()).Next("run 'neutron recover' first")
		} else if taken[d.ID] {
			return nil, fault.New(fault.InvalidInput, "dropping %s would delete the edits that --take moved into %s, which may be their only copy", a.ID.Short(), d.ID.Short()).
				Next("first get them back with 'neutron restore %s', or forget them with 'neutron restore --drop %[1]s'", d.ID.Short())
		}
	}
	for _, d := range doomed {
		if _, err := addNote(ctx, s, d, refs.Note{Kind: refs.Drop}); err != nil {
			return nil, err
		}
		opts.Only = d.ID
		if _, err := s.Keeper.GC(ctx, opts); err != nil {
			return nil, err
		}
		if d != a {
			res.Versions = append(res.Versions, d.ID)
		}
	}
	return res, nil
}

// sharers finds what else may hold a's content. Anyone can claim a place in a
// chain, so only versions that are closed anyway are returned to be dropped.
func sharers(s *dispatch.Session, a *refs.Artifact) (closed []*refs.Artifact, others, unseen []artifact.ID) {
	chain := map[artifact.ID]bool{a.ID: true}
	for _, id := range slices.AppendSeq(later(s, a.ID), earlier(s, a)) {
		chain[id] = true
	}
	blobs, paths := map[artifact.Digest]bool{}, map[artifact.Path]bool{}
	for _, change := range a.Changes {
		if paths[change.Path] = true; change.After.Size > 0 {
			blobs[change.After.Digest] = true
		}
	}
	ids := slices.AppendSeq(s.Snapshot.Proposals(), maps.Keys(chain))
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		v := versionOf(s, id)
		if id == a.ID || s.Policy.Dropped(id, v.notes) {
			continue
		}
		// A fold has two versions before it, and names only one.
		related := chain[id] || slices.ContainsFunc(later(s, id), func(next artifact.ID) bool { return chain[next] })
		if v.artifact == nil {
			if related {
				unseen = append(unseen, id)
			}
			continue
		}
		// A merge or an amendment gives the same secret another blob.
		shares := slices.ContainsFunc(v.artifact.Changes, func(c artifact.Change) bool {
			return blobs[c.Before.Digest] || blobs[c.After.Digest] || related && paths[c.Path]
		})
		if shares && related && v.closed() {
			closed = append(closed, v.artifact)
		} else if shares {
			others = append(others, id)
		}
	}
	return closed, others, unseen
}
