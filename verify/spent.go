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

// spendersOf returns the commits that used l or an attestation that includes it. It looks
// at the base's history and at the given number of commits from the start of the range.
// Every check of whether a receipt is spent goes through it.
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

// spentBefore returns an unusable error if l was used in the base's history, or by a commit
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

// checkUnspent returns an unusable error if l is spent for commit n. Uses by the ignored
// commits do not count. duplicate reports that another branch has the same change.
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
		// If the other branch only rewrote the same lines, this is a conflict, not a second use.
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

// isReintroduced handles the same change on two branches, as after a cherry-pick. Merging
// them lands it once, unless one branch has reverted it by then. It checks for that at
// every merge of the two, and at the merge that would land the range.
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
		var firsts, seconds []effect // l's effect on the parents that contain only first, or only second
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

// spenderByAttestation returns the commit that used an attested change, if that change came
// after l and includes it: l applies before it and not after it. An attestation often
// covers changes that have receipts of their own, and using it must spend those too.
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

// mayInclude is a cheap test that is false only if wider has nothing in common with l.
func (r *storeReader) mayInclude(wider, l link) (bool, error) {
	if !l.After.Exists() && wider.After.Exists() { // an edit cannot include a deletion or a rename
		return false, nil
	}
	outer, outerErr := r.pairDiffIfPresent(wider)
	inner, innerErr := r.pairDiffIfPresent(l)
	err := cmp.Or(outerErr, innerErr)
	return err == nil && (outer == nil || len(inner) == 0 || outer.shared(inner) > 0), err
}

// isAttestedAfter reports whether an attestation came after l. Times are in whole seconds,
// so ancestry breaks a tie.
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
