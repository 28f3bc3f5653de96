package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/verify/internal/landing"
)

// review is a range that a maintainer could attest.
type review struct {
	from    artifact.ObjectID
	to      *node
	members []*node
}

func (r review) command() string {
	if r.from == "" {
		return "neutron attest " + r.to.ID.Short()
	}
	return fmt.Sprintf("neutron attest %s..%s", r.from.Short(), r.to.ID.Short())
}

func (r review) holds(other review) bool {
	return !slices.ContainsFunc(other.members, func(n *node) bool { return !slices.Contains(r.members, n) })
}

// remedy names the least that must be attested to settle the failures, given the
// commits that fail by their own changes.
func (w *walk) remedy(failed []*node) (string, error) {
	const listed = 10
	reviews, err := w.leastReviews(failed)
	if err != nil {
		return "", err
	}
	if begun, err := w.begunAttestation(reviews); begun != "" || err != nil {
		return begun, err
	}
	if behind, err := w.needsUpdate(failed); err != nil {
		return "", err
	} else if behind {
		return fmt.Sprintf("otherwise merge %s into the branch or rebase onto it, and run verify again to see what to attest", w.base.Short()), nil
	}
	if len(reviews) > listed {
		first, last := reviews[0], reviews[len(reviews)-1]
		all, err := w.reviewOf(last.to, first.from)
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(reviews, func(r review) bool { return !all.holds(r) }) {
			all = w.reviewOfAll()
		}
		reviews = []review{all}
	}
	var lines []string
	for i := len(reviews) - 1; i >= 0; i-- {
		r, err := w.widenUntilChanged(reviews[i])
		if err != nil {
			return "", err
		}
		if reviews = slices.DeleteFunc(reviews[:i], r.holds); r.to == nil {
			return "otherwise drop the commits, which together change nothing", nil
		}
		lines, i = append(lines, r.command()), len(reviews)
	}
	slices.Reverse(lines)
	return "otherwise a maintainer can review the commits with: " + strings.Join(lines, "\nand then with: "), nil
}

// leastReviews returns ranges that hold each failed commit, oldest first, and each
// landing that fails for a reason of its own.
func (w *walk) leastReviews(failed []*node) ([]review, error) {
	var reviews []review
	add := func(r review) {
		if !slices.ContainsFunc(reviews, func(other review) bool { return other.holds(r) }) {
			reviews = append(slices.DeleteFunc(reviews, r.holds), r)
		}
	}
	for _, n := range failed {
		starts := n.Parents
		if last := len(reviews) - 1; last >= 0 && !n.isMerge() && reviews[last].to.ID == n.firstParent() {
			starts = []artifact.ObjectID{reviews[last].from}
		}
		r, err := w.reviewOf(n, starts...)
		if err != nil {
			return nil, err
		}
		add(r)
	}
	handMade := handMadePaths(failed)
	for _, landed := range w.landing.Paths {
		if tip := w.byID[landed.Commit]; landed.Failure != "" && !handMade[landed.Path] {
			r := w.reviewOfAll()
			if w.root != "" {
				var err error
				if r, err = w.reviewOf(tip, w.stepStarts[tip]); err != nil {
					return nil, err
				}
			}
			add(r)
		}
	}
	slices.SortStableFunc(reviews, func(a, b review) int { return a.to.at - b.to.at })
	return reviews, nil
}

// handMadePaths returns the paths whose landing an attestation of the failed commits settles.
func handMadePaths(failed []*node) map[artifact.Path]bool {
	paths := map[artifact.Path]bool{}
	for _, n := range failed {
		for _, delta := range n.changes {
			paths[delta.Path] = paths[delta.Path] || !n.replays
		}
		for _, failure := range n.report.Failures {
			paths[failure.Path] = paths[failure.Path] || n.isMerge()
		}
	}
	return paths
}

// needsUpdate reports whether the failure comes from what the base has gained since
// the branch left it. No attestation of the branch as it stands would settle that.
func (w *walk) needsUpdate(failed []*node) (bool, error) {
	if w.root != "" || w.past.windows.containsBase(w.head) {
		return false, nil
	} else if len(failed) > 0 {
		return slices.ContainsFunc(failed, func(n *node) bool { return n.replays }), nil
	}
	for _, landed := range w.landing.Paths {
		at, merged := slices.BinarySearchFunc(w.merged, landed.Path, comparePath)
		if landed.Failure == "" || !merged {
			continue
		}
		own, err := w.fileIn(w.head, landed.Path)
		if err != nil || own != w.merged[at].After || landed.Failure != landing.NoReceipt.Error() {
			return err == nil, err
		}
	}
	return false, nil
}

// reviewOf returns the range up to a commit from the first start that leaves the
// base's commits out of it, or else the whole range.
func (w *walk) reviewOf(to *node, starts ...artifact.ObjectID) (review, error) {
	if len(starts) == 0 {
		starts = []artifact.ObjectID{""}
	}
	for _, from := range starts {
		if members, err := w.between(from, to); len(members) > 0 || err != nil {
			return review{from, to, members}, err
		}
	}
	return w.reviewOfAll(), nil
}

func (w *walk) reviewOfAll() review { return review{cmp.Or(w.root, w.base), w.byID[w.head], w.nodes} }

// widenUntilChanged takes in earlier commits, or else all, until the range has a net
// change that could be attested. If there is none, it returns the zero review.
func (w *walk) widenUntilChanged(r review) (review, error) {
	for all := false; ; {
		from := r.from
		var err error
		if all && from != "" {
			from, err = w.repo.ForkPoint(from, r.to.ID)
		}
		if err != nil {
			return r, err
		}
		net, err := w.repo.DiffCommits(from, r.to.ID)
		if err != nil || slices.ContainsFunc(net, func(d git.Delta) bool { return w.initial.Governs(d.Path) }) {
			return r, err
		}
		switch earlier := w.byID[r.from]; {
		case all:
			return review{}, nil
		case earlier == nil || len(r.members) == len(w.nodes):
			r, all = w.reviewOfAll(), true
		default:
			if r, err = w.reviewOf(r.to, earlier.Parents...); err != nil {
				return r, err
			}
		}
	}
}

// begunAttestation describes an attestation that holds all the reviews and has
// approvals but no receipt, since finishing it asks less of people than a new one.
func (w *walk) begunAttestation(reviews []review) (string, error) {
	for _, id := range w.snap.Proposals() {
		a, err := w.load(id)
		if fault.Is(err, fault.StoreCorrupt) || fault.Is(err, fault.UnsupportedRepository) {
			continue // anyone can push a proposal, and it has no say in the verdict
		} else if err != nil {
			return "", err
		}
		if !a.isAttested() || len(a.history.Receipts) > 0 || w.byID[a.Head] == nil || a.damage != nil {
			continue
		}
		r := review{from: a.Base, to: w.byID[a.Head]}
		if r.members, err = w.exclusive(r.from, r.to); err != nil {
			return "", err
		} else if len(r.members) == 0 {
			continue
		}
		policy := w.policyFor(r.members[0], r.from)
		standing := policy.Approvals(Question{Artifact: a.Artifact, Notes: a.notes, History: a.history, Checkout: a.Checkout, At: time.Now()})
		_, closed := policy.ClosedBy(id, a.notes)
		switch {
		case closed || len(standing.Counted) == 0 || slices.ContainsFunc(reviews, func(other review) bool { return !r.holds(other) }):
		case standing.Refusal == nil:
			return fmt.Sprintf("otherwise %s has all its approvals and lacks only the receipt; a maintainer records that with: %s", id.Short(), r.command()), nil
		default:
			return fmt.Sprintf("otherwise %s still needs %s, which a maintainer gives with: %s", id.Short(), strings.Join(standing.Missing, ", and "), r.command()), nil
		}
	}
	return "", nil
}
