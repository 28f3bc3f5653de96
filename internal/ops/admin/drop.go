package admin

import (
	"context"
	"maps"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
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

func drop(ctx context.Context, c ops.Call, req ops.Target) (_ *DroppedContent, did ops.Effect, err error) {
	a, err := c.Proposals.Load(req.ID)
	if fault.Is(err, fault.NotFound) && c.Proposals.Snapshot.Remembered(req.ID) != "" { // gc has dropped it here, but other clones may have it
		if p := c.Proposals.Get(c.Proposals.Snapshot.Remembered(req.ID)); p.Artifact != nil {
			a, err, did.Artifact = p.Artifact, nil, p.ID
		}
	}
	if err != nil {
		return nil, did, err
	}
	rules := &retentionRules{Policy: c.Policy, repo: c.Repo}
	opts, err := gcOptions(c, rules)
	if err != nil {
		return nil, did, err
	}
	taken, err := c.Keeper.AllTaken()
	if err != nil {
		return nil, did, err
	}
	res := &DroppedContent{ID: a.ID, Applied: c.Proposals.Of(a).Applied()}
	var closed []*refs.Artifact
	closed, res.Remains, res.Unseen = sharers(c.Proposals, a)
	// a comes last, so that the same command finishes what was cut short.
	toDrop := slices.Concat(closed, []*refs.Artifact{a})
	for _, d := range toDrop {
		if opts.Busy == d.ID {
			return nil, did, fault.New(fault.UnknownMutationState, "a transaction of %s has not finished", d.ID.Short()).Next("run 'neutron recover' first")
		} else if taken[d.ID] {
			return nil, did, fault.New(fault.InvalidInput, "dropping %s would delete the edits that --take moved into %s, which may be their only copy", a.ID.Short(), d.ID.Short()).
				Next("first get them back with 'neutron restore %s', or forget them with 'neutron restore --drop %[1]s'", d.ID.Short())
		}
	}
	for _, d := range toDrop {
		note, err := c.Author().AddNote(ctx, d, refs.Note{Kind: refs.Drop})
		if err != nil {
			return nil, did, err
		}
		did.Evidence, did.Changed, opts.Only = note.Digest(), true, d.ID
		if _, err := c.Keeper.GC(ctx, opts); err != nil {
			return nil, did, err
		}
		if d != a {
			res.Versions = append(res.Versions, d.ID)
		}
	}
	return res, did, nil
}

// sharers finds what else may hold a's content. Supersession links are
// unsigned, so it returns for dropping only the versions that are closed anyway.
func sharers(set proposal.Set, a *refs.Artifact) (closed []*refs.Artifact, others, unseen []artifact.ID) {
	chain := map[artifact.ID]bool{a.ID: true}
	for _, id := range append(proposal.LaterVersions(set.Snapshot, a.ID), set.EarlierVersions(a)...) {
		chain[id] = true
	}
	blobs, paths := map[artifact.Digest]bool{}, map[artifact.Path]bool{}
	for _, change := range a.Changes {
		if paths[change.Path] = true; change.After.Size > 0 {
			blobs[change.After.Digest] = true
		}
	}
	ids := slices.AppendSeq(set.Snapshot.Proposals(), maps.Keys(chain))
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		p := set.Get(id)
		if id == a.ID || set.Policy.Dropped(id, p.Notes) {
			continue
		}
		// A fold has two versions before it, and names only one.
		related := chain[id] || slices.ContainsFunc(proposal.LaterVersions(set.Snapshot, id), func(next artifact.ID) bool { return chain[next] })
		if p.Artifact == nil {
			if related {
				unseen = append(unseen, id)
			}
			continue
		}
		// A merge or an amendment gives the same secret another blob.
		shares := slices.ContainsFunc(p.Artifact.Changes, func(c artifact.Change) bool {
			return blobs[c.Before.Digest] || blobs[c.After.Digest] || related && paths[c.Path]
		})
		if shares && related && p.Closed() {
			closed = append(closed, p.Artifact)
		} else if shares {
			others = append(others, id)
		}
	}
	return closed, others, unseen
}
