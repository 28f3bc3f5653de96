package verify

import (
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
)

// explain finds receipts that lead from a delta's before to its after. It
// prefers a single one, the newest, and otherwise the shortest chain. usable
// vets each candidate. If there is none, the error is unusable.
func (r *receipts) explain(delta git.Delta, usable func(link) error) ([]link, error) {
	var direct []link
	var reason error
	vet := func(l link) (bool, error) {
		err := usable(l)
		if isUnusable(err) {
			if reason == nil {
				reason = err
			}
			return false, nil
		}
		return err == nil, err
	}
	from := map[git.Entry][]link{}
	err := r.touching(delta.Path, func(l link) (bool, error) {
		before, after := git.EntryOf(l.Before), git.EntryOf(l.After)
		if before != delta.Before || after != delta.After {
			from[before] = append(from[before], l)
			return true, nil
		}
		ok, err := vet(l)
		if ok {
			direct = []link{l}
		}
		return !ok, err
	})
	if err != nil || direct != nil {
		return direct, err
	}

	// Ask first whether any chain exists, so that the reason given is about
	// a receipt that matters.
	chain, _ := shortestChain(from, delta, func(link) (bool, error) { return true, nil })
	if chain != nil {
		if reason == nil {
			for _, l := range chain {
				if _, err := vet(l); err != nil {
					return nil, err
				}
			}
		}
		if chain, err = shortestChain(from, delta, vet); err != nil || chain != nil {
			return chain, err
		}
	}
	if reason == nil {
		reason = nearMiss(from[delta.Before], delta)
	}
	return nil, reason
}

func shortestChain(from map[git.Entry][]link, delta git.Delta, vet func(link) (bool, error)) ([]link, error) {
	reachedBy := map[git.Entry]link{delta.Before: {}}
	for queue := []git.Entry{delta.Before}; len(queue) > 0; queue = queue[1:] {
		for _, l := range from[queue[0]] {
			next := git.EntryOf(l.After)
			if _, seen := reachedBy[next]; seen {
				continue
			}
			if ok, err := vet(l); err != nil {
				return nil, err
			} else if !ok {
				continue
			}
			if reachedBy[next], queue = l, append(queue, next); next != delta.After {
				continue
			}
			var chain []link
			for at := next; at != delta.Before; at = git.EntryOf(reachedBy[at].Before) {
				chain = append(chain, reachedBy[at])
			}
			slices.Reverse(chain)
			return chain, nil
		}
	}
	return nil, nil
}

// nearMiss words the failure when no receipt matches, given those that start
// from the same content.
func nearMiss(sameStart []link, delta git.Delta) error {
	switch {
	case len(sameStart) == 0:
		return unusable{"no receipt covers this change"}
	case sameStart[0].After.Object == delta.After.ID:
		return unusable{"the mode differs from what " + sameStart[0].ID.Short() + " approved"}
	}
	return unusable{"the content differs from what " + sameStart[0].ID.Short() + " approved"}
}

// Unexplained returns those of the changes whose path goes from the commit's
// content to their before-content without standing receipts. A commit of their
// results would carry those unapproved edits along.
func (p *Policy) Unexplained(snap *refs.Snapshot, commit artifact.ObjectID, changes []artifact.Change) ([]artifact.Path, error) {
	repo, ledger := snap.Store().Git(), newReceipts(snap)
	head, err := repo.ReadCommit(commit)
	if err != nil {
		return nil, err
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
		if _, err = ledger.explain(delta, func(l link) error { return ledger.flaw(p, l.applied) }); isUnusable(err) {
			paths = append(paths, change.Path)
		} else if err != nil {
			return nil, err
		}
	}
	return paths, nil
}
