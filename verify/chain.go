package verify

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
)

// maxCarryAttempts bounds the three-way merges tried for one change.
const maxCarryAttempts = 200

// explanation is the receipts that account for one change to one path.
type explanation struct {
	links   []link
	carried bool
}

// vetter says whether a link may be used. An unusable error says why not.
type vetter func(link) error

// graph holds a path's links by the content that they start from.
type graph map[git.Entry][]link

// explain finds receipts that lead from a delta's before to its after: one
// receipt, else the shortest chain, else a chain carried onto other content. If
// there are none, the error is unusable.
func (r *receipts) explain(ctx context.Context, delta git.Delta, when time.Time, usable vetter) (explanation, error) {
	links, from, reason := r.exactly(delta, usable)
	if !isUnusable(reason) {
		return explanation{links: links}, reason
	}
	links, err := r.carry(ctx, delta, from, when, usable)
	if isUnusable(err) && (err.Error() == "" || !errors.Is(reason, errNoReceipt)) {
		err = reason
	}
	return explanation{links, true}, err
}

var errNoReceipt = unusable{"no receipt covers this change"}

// exactly is explain without merging. It prefers the newest single receipt, and
// reads no further than that one. When it finds nothing, it returns all links.
func (r *receipts) exactly(delta git.Delta, usable vetter) ([]link, graph, error) {
	var found []link
	var reason error
	from := graph{}
	err := r.touching(delta.Path, func(l link) (bool, error) {
		before := git.EntryOf(l.Before)
		from[before] = append(from[before], l)
		if before != delta.Before || git.EntryOf(l.After) != delta.After {
			return true, nil
		}
		err := usable(l)
		if err == nil {
			found = []link{l}
		} else if isUnusable(err) {
			reason = cmp.Or(reason, err)
			return true, nil
		}
		return false, err
	})
	if err != nil || found != nil {
		return found, nil, err
	}
	// Vetting can be costly, so only links on some chain get that far.
	refused := map[artifact.ID]bool{}
	for {
		chain := from.shortest(delta.Before, delta.After, refused)
		if chain == nil {
			return nil, from, cmp.Or(reason, nearMiss(from[delta.Before], delta))
		}
		culprit, err := vetAll(chain, usable)
		if !isUnusable(err) {
			return chain, nil, err
		}
		refused[culprit], reason = true, cmp.Or(reason, err)
	}
}

func vetAll(links []link, usable vetter) (culprit artifact.ID, err error) {
	for _, l := range links {
		if err := usable(l); err != nil {
			return l.ID, err
		}
	}
	return "", nil
}

// shortest returns the shortest chain between two different contents, or nil.
func (g graph) shortest(start, goal git.Entry, refused map[artifact.ID]bool) []link {
	reachedBy := map[git.Entry]link{start: {}}
	for queue := []git.Entry{start}; len(queue) > 0; queue = queue[1:] {
		for _, l := range g[queue[0]] {
			next := git.EntryOf(l.After)
			if _, seen := reachedBy[next]; seen || refused[l.ID] {
				continue
			}
			if reachedBy[next], queue = l, append(queue, next); next != goal {
				continue
			}
			var chain []link
			for at := next; at != start; at = git.EntryOf(reachedBy[at].Before) {
				chain = append(chain, reachedBy[at])
			}
			slices.Reverse(chain)
			return chain
		}
	}
	return nil
}

// nearMiss words the failure when no receipt matches, given those that start
// from the same content.
func nearMiss(sameStart []link, delta git.Delta) error {
	switch {
	case delta.Before.Mode == artifact.Submodule || delta.After.Mode == artifact.Submodule:
		return unusable{"no attestation covers this submodule change"}
	case len(sameStart) == 0:
		return errNoReceipt
	case sameStart[0].After.Object == delta.After.ID:
		return unusable{"the mode differs from what " + sameStart[0].ID.Short() + " approved"}
	}
	return unusable{"the content differs from what " + sameStart[0].ID.Short() + " approved"}
}

// carry looks for a run of receipts whose change, merged onto the delta's
// before, gives its after, directly or through further receipts. Short runs and
// those made closest to the commit's time are tried first.
func (r *receipts) carry(ctx context.Context, delta git.Delta, from graph, when time.Time, usable vetter) ([]link, error) {
	var runs [][]link
	for _, links := range from {
		for _, l := range links {
			if l.Before.Exists() && delta.Before.Exists() && delta.After.Exists() {
				runs = append(runs, []link{l})
			}
		}
	}
	slices.SortFunc(runs, func(a, b []link) int {
		return cmp.Or(cmp.Compare(a[0].Time.Sub(when).Abs(), b[0].Time.Sub(when).Abs()), cmp.Compare(a[0].ID, b[0].ID))
	})
	runs = runs[:min(len(runs), maxCarryAttempts/4)]
	var reason error
	for n := 0; n < len(runs) && n < maxCarryAttempts; n++ {
		run := runs[n]
		for _, next := range from[git.EntryOf(run[len(run)-1].After)] {
			if !slices.ContainsFunc(run, func(l link) bool { return l.ID == next.ID }) {
				runs = append(runs, append(slices.Clone(run), next))
			}
		}
		if git.EntryOf(run[0].Before) == delta.Before {
			continue // that would be an exact chain
		}
		merged, err := r.merge(ctx, delta.Before, run)
		if err == nil && merged != delta.Before {
			rest := from.shortest(merged, delta.After, nil)
			chain := slices.Concat(run, rest)
			if merged != delta.After && rest == nil || repeats(chain) {
				continue
			}
			if _, err = vetAll(chain, usable); err == nil {
				return chain, nil
			}
		}
		if err := ignoreUnusable(err); err != nil {
			return nil, err
		}
		if err != nil && err.Error() != "" {
			reason = cmp.Or(reason, err)
		}
	}
	return nil, cmp.Or(reason, error(unusable{}))
}

func repeats(chain []link) bool {
	seen := map[artifact.ID]bool{}
	for _, l := range chain {
		if seen[l.ID] {
			return true
		}
		seen[l.ID] = true
	}
	return false
}

// merge makes the net change of a run of links on top of other content.
func (r *receipts) merge(ctx context.Context, onto git.Entry, run []link) (git.Entry, error) {
	before, after := run[0].Before, run[len(run)-1].After
	key := [3]git.Entry{git.EntryOf(before), onto, git.EntryOf(after)}
	if known, ok := r.merges[key]; ok {
		return known.entry, known.err
	}
	merged, err := r.snap.Store().Git().MergeFile(ctx, key[0], key[1], key[2])
	switch {
	case errors.Is(err, git.ErrConflict):
		err = unusable{}
	case errors.Is(err, git.ErrBadObject):
		err = unusable{"it may carry " + run[0].ID.Short() + ", whose content is not in this clone"}
	}
	r.merges[key] = mergeResult{merged.Entry, err}
	return merged.Entry, err
}

type mergeResult struct {
	entry git.Entry
	err   error
}

// contains reports whether making l's change on some content would add nothing.
func (r *receipts) contains(ctx context.Context, entry git.Entry, l link) (bool, error) {
	merged, err := r.merge(ctx, entry, []link{l})
	return err == nil && merged == entry, ignoreUnusable(err)
}

// confirm checks the BLAKE3 digests, which are what people signed for. Git's
// ids only found the receipts.
func (r *receipts) confirm(found explanation, delta git.Delta) error {
	store, last := r.snap.Store(), found.links[len(found.links)-1]
	if git.EntryOf(last.After) == delta.After {
		committed, err := store.Git().ContentOf(delta.After)
		if err == nil && committed != last.After {
			return unusable{"the content differs from what " + last.ID.Short() + " approved"}
		}
		if err != nil || !found.carried {
			return err
		}
	}
	for _, l := range found.links {
		for _, content := range []artifact.Content{l.Before, l.After} {
			if err := store.CopyContent(io.Discard, content); fault.Is(err, fault.PayloadDigestMismatch) {
				return unusable{"it carries " + l.ID.Short() + ", whose content is missing or damaged"}
			} else if err != nil {
				return err
			}
		}
	}
	return nil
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
	past := newPast(ledger, p, commit)
	usable := func(l link) error {
		if err := ledger.flaw(p, l.applied); err != nil {
			return err
		}
		users, err := past.users(context.Background(), l, func(id artifact.ObjectID) artifact.ObjectID { return id }, nil)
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
		if _, _, err = ledger.exactly(delta, usable); isUnusable(err) {
			paths = append(paths, change.Path)
		} else if err != nil {
			return nil, incomplete(repo, err)
		}
	}
	return paths, nil
}
