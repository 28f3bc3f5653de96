package verify

import (
	"context"
	"slices"

	"github.com/neutron/neutron/artifact"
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

// usersOf returns the commits that have used l, or an attestation that covers it:
// one of the base's history, and those among the range's first commits. It is the
// one rule for what is spent.
func (w *walk) usersOf(ctx context.Context, l link, commits int) ([]user, error) {
	var users []user
	if earlier, err := w.past.spentBy(ctx, l); err != nil {
		return nil, err
	} else if earlier.commit != "" {
		users = append(users, earlier)
	}
	for _, n := range w.used[l.use()] {
		if n.at < commits {
			users = append(users, user{commit: n.ID})
		}
	}
	for _, attested := range w.attestedUses[l.Path] {
		if attested.by.at >= commits {
			continue
		}
		if covering, err := w.coveredBy(ctx, attested, l); err != nil {
			return nil, err
		} else if covering.commit != "" {
			users = append(users, covering)
		}
	}
	return users, nil
}

// spentBefore returns why l is spent if the base's history has used it, or a commit
// of the range up to tip, which may be nil.
func (w *walk) spentBefore(ctx context.Context, l link, tip *node) error {
	commits := 0
	if tip != nil {
		commits = tip.at + 1
	}
	users, err := w.usersOf(ctx, l, commits)
	if len(users) > 0 {
		return users[0].reason(l)
	}
	return err
}

// unspent returns nil if commit n may use l. Uses by the excused commits do not
// count. twin says that another branch has the same change.
func (w *walk) unspent(ctx context.Context, l link, n *node, excused ...*node) (twin bool, err error) {
	users, err := w.usersOf(ctx, l, len(w.nodes))
	if err != nil {
		return false, err
	}
	for _, u := range users {
		if slices.Contains(excused, w.byID[u.commit]) {
			continue
		}
		again, err := w.hasInHistory(n, u.commit)
		// Beside a commit that has rewritten the same lines, the change is only a conflict.
		if err == nil && !again && !u.unsure {
			twin = true
			again, err = w.bringsBack(ctx, l, u.commit, n)
		}
		if err != nil {
			return false, err
		} else if again {
			n.replays = true
			return false, u.reason(l)
		}
	}
	return twin, nil
}

// bringsBack is for the same change on two branches, as after a cherry-pick.
// Joining them lands it once, unless one has taken it back by then. So it looks at
// every merge that joins them, and at the merge that would land the range.
func (w *walk) bringsBack(ctx context.Context, l link, first artifact.ObjectID, second *node) (bool, error) {
	joins := [][]artifact.ObjectID{}
	for _, n := range w.nodes[second.at+1:] {
		if n.isMerge() {
			joins = append(joins, n.Parents)
		}
	}
	if w.root == "" {
		joins = append(joins, []artifact.ObjectID{w.base, w.head})
	}
	afterSecond := w.descendants(len(w.nodes)-1, second)
	hasSecond := func(id artifact.ObjectID) bool {
		return w.byID[id] != nil && w.byID[id].at >= second.at && afterSecond[w.byID[id].at-second.at]
	}
	for _, parents := range joins {
		if !slices.ContainsFunc(parents, hasSecond) || !slices.ContainsFunc(parents, func(id artifact.ObjectID) bool { return !hasSecond(id) }) {
			continue
		}
		var firsts, seconds []effect // of the parents that have only the one commit, or only the other
		for _, parent := range parents {
			hasFirst, err := w.reaches(parent, first)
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
