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
)

// explanation is the receipts that account for one change to one path.
type explanation struct {
	links   []link
	carried bool
}

// vetter says whether a link may be used. An unusable error says why not.
type vetter func(link) error

// explain finds receipts that lead from a delta's before to its after: one
// receipt, else the shortest chain, else a chain carried onto other content. If
// there are none, the error is unusable.
func (r *ledger) explain(ctx context.Context, delta git.Delta, when time.Time, usable vetter) (explanation, error) {
	links, reason := r.exactly(delta, usable)
	if !isUnusable(reason) {
		return explanation{links: links}, reason
	}
	links, err := r.carry(ctx, delta, r.trail(delta.Path).from, when, usable)
	if isUnusable(err) && (err.Error() == "" || !errors.Is(reason, errNoReceipt)) {
		err = reason
	}
	return explanation{links, true}, err
}

var errNoReceipt = unusable{"no receipt covers this change"}

// exactly is explain without merging. It prefers the newest single receipt, and
// reads no further than that one. When it finds none, it has read the whole trail.
func (r *ledger) exactly(delta git.Delta, usable vetter) ([]link, error) {
	var reason error
	trail := r.trail(delta.Path)
	for n := 0; ; n++ {
		l, found, err := trail.startingFrom(delta.Before, n)
		if err != nil {
			return nil, err
		} else if !found {
			break
		}
		if git.EntryOf(l.After) != delta.After {
			continue
		}
		if err = usable(l); err == nil {
			return []link{l}, nil
		} else if !isUnusable(err) {
			return nil, err
		}
		reason = cmp.Or(reason, err)
	}
	// Vetting can be costly, so only links on some chain get that far.
	refused := map[artifact.ID]bool{}
	for {
		chain := trail.from.shortest(delta.Before, delta.After, refused)
		if chain == nil {
			return nil, cmp.Or(reason, nearMiss(trail.from[delta.Before], delta))
		}
		culprit, err := vetAll(chain, usable)
		if !isUnusable(err) {
			return chain, err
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

// confirm checks the BLAKE3 digests, which are what people signed for. Git's
// ids only found the receipts.
func (r *ledger) confirm(found explanation, delta git.Delta) error {
	store, last := r.snap.Store(), found.links[len(found.links)-1]
	if git.EntryOf(last.After) == delta.After {
		if !r.confirmed[last.After] {
			if same, err := isStored(r.repo, last.After); err != nil {
				return err
			} else if !same {
				return unusable{"the content differs from what " + last.ID.Short() + " approved"}
			}
		}
		if !found.carried {
			return nil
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

// isStored reports whether the blob that content names has its size and digest.
func isStored(repo *git.Repo, content artifact.Content) (bool, error) {
	stored, err := repo.ContentOf(git.EntryOf(content))
	return err == nil && stored == content, err
}
