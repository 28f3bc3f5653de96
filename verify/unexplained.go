package verify

import (
	"context"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
)

// Unexplained returns those of the changes whose path goes from the commit's
// content to their before-content without standing receipts. A commit of their
// results would carry those unapproved edits along.
func (p *Policy) Unexplained(snap *refs.Snapshot, commit artifact.ObjectID, changes []artifact.Change) ([]artifact.Path, error) {
	w := newWalkUnder(newLedger(snap), p, commit)
	usable := w.vetterFor(context.Background(), w.addUncommitted(commit))
	var paths []artifact.Path
	for _, change := range changes {
		committed, err := w.fileIn(commit, change.Path)
		if err != nil {
			return nil, err
		}
		delta := git.Delta{Path: change.Path, Before: committed, After: git.EntryOf(change.Before)}
		if delta.Before == delta.After {
			continue
		}
		if _, err = w.exactly(delta, false, usable); isUnusable(err) {
			paths = append(paths, change.Path)
		} else if err != nil {
			return nil, incomplete(w.repo, err)
		}
	}
	return paths, nil
}
