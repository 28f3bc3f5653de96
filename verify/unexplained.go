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
	repo, ledger := snap.Store().Git(), newLedger(snap)
	head, err := repo.ReadCommit(commit)
	if err != nil {
		return nil, err
	}
	past := newPast(ledger, p, commit)
	usable := func(l link) error {
		if err := ledger.flaw(p, l.applied); err != nil {
			return err
		}
		users, err := past.users(context.Background(), l, nil)
		if len(users) > 0 {
			return unusable{}
		}
		return err
	}
	var paths []artifact.Path
	for _, change := range changes {
		committed, err := repo.FileAt(head.Tree, change.Path)
		if err != nil {
			return nil, err
		}
		delta := git.Delta{Path: change.Path, Before: committed, After: git.EntryOf(change.Before)}
		if delta.Before == delta.After {
			continue
		}
		if _, err = ledger.exactly(delta, usable); isUnusable(err) {
			paths = append(paths, change.Path)
		} else if err != nil {
			return nil, incomplete(repo, err)
		}
	}
	return paths, nil
}
