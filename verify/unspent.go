package verify

import (
	"context"
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/refs"
)

// unspentLookBack is how many of a path's receipts Unspent considers.
const unspentLookBack = 32

// Unspent returns, for each path, the artifacts that the approver approved and whose
// change to it could still land on the commit, newest first. It looks only at a path's
// latest receipts since the given time, so it may miss some. It is for choosing what
// to show a reviewer, and grants nothing.
func (p *Policy) Unspent(ctx context.Context, snap *refs.Snapshot, commit artifact.ObjectID, paths []artifact.Path, approver Principal, since time.Time) (map[artifact.Path][]*refs.Artifact, error) {
	w := newWalkUnder(newStoreReader(snap), p, commit)
	usable := w.filterFor(ctx, w.addUncommitted(commit))
	found := map[artifact.Path][]*refs.Artifact{}
	approved := map[artifact.ID]bool{}
	for _, path := range paths {
		links := w.linksAt(path)
		if err := links.readWhile(func(e refs.IndexEntry) bool { return links.entriesRead < unspentLookBack && !e.Time.Before(since) }); err != nil {
			return nil, err
		}
		for _, l := range links.loaded {
			if _, known := approved[l.ID]; !known {
				_, approvers, invalid := p.validReceipt(l.records, "")
				approved[l.ID] = invalid == nil && slices.Contains(approvers, approver)
			}
			if !approved[l.ID] {
				continue
			}
			if err := usable(l); err == nil {
				found[path] = append(found[path], l.Artifact)
			} else if !isUnusable(err) {
				return nil, wrapIncomplete(w.repo, err)
			}
		}
	}
	return found, nil
}
