package verify

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// usedLink is a link that a commit of the range has used.
type usedLink struct {
	link
	by *node
}

// markUsed records that n has used the receipts of some steps.
func (w *walk) markUsed(n *node, steps []step) {
	n.steps = append(n.steps, steps...)
	for _, l := range linksOf(steps) {
		for _, u := range l.uses() {
			w.used[u] = append(w.used[u], n)
		}
		if l.isAttested() {
			w.attestedUses[l.Path] = append(w.attestedUses[l.Path], usedLink{l, n})
		}
	}
}

// spendersOf returns the commits that have used l, or an attestation that covers it:
// one of the base's history, and those among the range's first commits. It is the
// one rule for what is spent.
func (w *walk) spendersOf(ctx context.Context, l link, commits int) ([]spender, error) {
	var spenders []spender
	if earlier, err := w.baseHistory.spentBy(ctx, l); err != nil {
		return nil, err
	} else if earlier.commit != "" {
		spenders = append(spenders, earlier)
	}
	for _, n := range w.used[l.use()] {
		if n.index < commits {
			spenders = append(spenders, spender{commit: n.ID})
		}
	}
	for _, attested := range w.attestedUses[l.Path] {
		if attested.by.index >= commits {
			continue
		}
		if covering, err := w.spenderByAttestation(ctx, attested, l); err != nil {
			return nil, err
		} else if covering.commit != "" {
			spenders = append(spenders, covering)
		}
	}
	return spenders, nil
}

// spentBefore returns why l is spent if the base's history has used it, or a commit
// of the range up to tip, which may be nil.
func (w *walk) spentBefore(ctx context.Context, l link, tip *node) error {
	commits := 0
	if tip != nil {
		commits = tip.index + 1
	}
	spenders, err := w.spendersOf(ctx, l, commits)
	if len(spenders) > 0 {
		return spenders[0].reason(l)
	}
	return err
}

// checkUnspent returns nil if commit n may use l. Uses by the excused commits do not
// count. twin says that another branch has the same change.
func (w *walk) checkUnspent(ctx context.Context, l link, n *node, ignored ...*node) (duplicate bool, err error) {
	spenders, err := w.spendersOf(ctx, l, len(w.nodes))
	if err != nil {
		return false, err
	}
	for _, u := range spenders {
		if slices.Contains(ignored, w.byID[u.commit]) {
			continue
		}
		again, err := w.hasInHistory(n, u.commit)
		// Beside a commit that has rewritten the same lines, the change is only a conflict.
		if err == nil && !again && !u.assumed {
			duplicate = true
			again, err = w.isReintroduced(ctx, l, u.commit, n)
		}
		if err != nil {
			return false, err
		} else if again {
			n.usesSpent = true
			return false, u.reason(l)
		}
	}
	return duplicate, nil
}

// isReintroduced is for the same change on two branches, as after a cherry-pick.
// Joining them lands it once, unless one has taken it back by then. So it looks at
// every merge that joins them, and at the merge that would land the range.
func (w *walk) isReintroduced(ctx context.Context, l link, first artifact.ObjectID, second *node) (bool, error) {
	joins := [][]artifact.ObjectID{}
	for _, n := range w.nodes[second.index+1:] {
		if n.isMerge() {
			joins = append(joins, n.Parents)
		}
	}
	if w.root == "" {
		joins = append(joins, []artifact.ObjectID{w.base, w.head})
	}
	afterSecond := w.descendants(len(w.nodes)-1, second)
	hasSecond := func(id artifact.ObjectID) bool {
		return w.byID[id] != nil && w.byID[id].index >= second.index && afterSecond[w.byID[id].index-second.index]
	}
	for _, parents := range joins {
		if !slices.ContainsFunc(parents, hasSecond) || !slices.ContainsFunc(parents, func(id artifact.ObjectID) bool { return !hasSecond(id) }) {
			continue
		}
		var firsts, seconds []effect // of the parents that have only the one commit, or only the other
		for _, parent := range parents {
			hasFirst, err := w.contains(parent, first)
			if err != nil {
				return false, err
			} else if hasFirst == hasSecond(parent) {
				continue
			}
			switch state, err := w.effectIn(ctx, parent, l); {
			case err != nil:
				return false, err
			case hasFirst:
				firsts = append(firsts, state)
			default:
				seconds = append(seconds, state)
			}
		}
		lost := slices.ContainsFunc(firsts, func(e effect) bool { return e != contained })
		if lost && slices.Contains(seconds, contained) || slices.Contains(firsts, contained) && slices.Contains(seconds, applies) {
			return true, nil
		}
	}
	return false, nil
}

// An attestation often covers changes that have receipts of their own. Then a
// commit should be charged to the receipt that fits it, and using the
// attestation must spend the others too.

// spenderByAttestation returns an attested change's user if it came after l, and takes it along:
// l could be made before it and not after it. Otherwise it returns no user.
func (w *walk) spenderByAttestation(ctx context.Context, attested usedLink, l link) (spender, error) {
	if attested.ID == l.ID || attested.isOlderThan(l.records) {
		return spender{}, nil
	}
	if related, err := w.mayInclude(attested.link, l); !related {
		return spender{}, err
	}
	was, wasErr := w.effectOn(ctx, attested.before(), l)
	is, isErr := w.effectOn(ctx, attested.after(), l)
	if err := errors.Join(wasErr, isErr); err != nil && !errors.Is(err, git.ErrMissing) {
		return spender{}, err
	} else if err == nil && (was != applies || is == applies || is == noFile) {
		return spender{}, nil
	}
	if later, err := w.isAttestedAfter(attested.link, l); !later {
		return spender{}, err
	}
	return spender{commit: attested.by.ID, assumed: is != contained}, nil
}

// mayInclude rules out, without a merge, a change that has nothing in common with l's.
func (r *storeReader) mayInclude(wider, l link) (bool, error) {
	if !l.After.Exists() && wider.After.Exists() { // an edit includes no deletion, nor a rename
		return false, nil
	}
	outer, outerErr := r.pairDiffIfPresent(wider)
	inner, innerErr := r.pairDiffIfPresent(l)
	err := cmp.Or(outerErr, innerErr)
	return err == nil && (outer == nil || len(inner) == 0 || outer.shared(inner) > 0), err
}

// isAttestedAfter reports whether an attestation came after l. Times are in whole
// seconds, so within one the commits decide.
func (w *walk) isAttestedAfter(attested, l link) (bool, error) {
	if l.isOlderThan(attested.records) {
		return true, nil
	}
	for _, start := range l.startCommits() {
		if onTop, err := w.contains(start, attested.Head); !onTop {
			return err == nil, err
		}
	}
	return false, nil
}

// hasWholeReceipt reports whether the range's commits produce every result of l's artifact.
func (w *walk) hasWholeReceipt(l link) bool {
	all, known := w.wholeInRange[l.ID]
	if !known {
		all = true
		for _, change := range l.Changes {
			all = all && w.produces(change)
		}
		w.wholeInRange[l.ID] = all
	}
	return all
}

// produces reports whether a commit of the range has a change's result.
func (w *walk) produces(c artifact.Change) bool {
	return w.resultCounts[git.File{Path: c.Path, Entry: git.EntryOf(c.After)}] > 0
}
