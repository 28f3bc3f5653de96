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

// attestRange is a range that a maintainer could attest.
type attestRange struct {
	from    artifact.ObjectID
	to      *node
	commits []*node
}

func (r attestRange) command() string {
	if r.from == "" {
		return "neutron attest " + r.to.ID.Short()
	}
	return fmt.Sprintf("neutron attest %s..%s", r.from.Short(), r.to.ID.Short())
}

func (r attestRange) includes(other attestRange) bool {
	return !slices.ContainsFunc(other.commits, func(n *node) bool { return !slices.Contains(r.commits, n) })
}

// attestHint names the least that must be attested to settle the failures, given the
// commits that fail by their own changes.
func (w *walk) attestHint(failed []*node) (string, error) {
	const listed = 10
	ranges, err := w.smallestRanges(failed)
	if err != nil {
		return "", err
	}
	if pending, err := w.pendingAttestationHint(ranges); pending != "" || err != nil {
		return pending, err
	}
	if behind, err := w.isBehindBase(failed); err != nil {
		return "", err
	} else if behind {
		return fmt.Sprintf("otherwise merge %s into the branch or rebase onto it, and run verify again to see what to attest", w.base.Short()), nil
	}
	if len(ranges) > listed {
		first, last := ranges[0], ranges[len(ranges)-1]
		all, err := w.rangeTo(last.to, first.from)
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(ranges, func(r attestRange) bool { return !all.includes(r) }) {
			all = w.wholeRange()
		}
		ranges = []attestRange{all}
	}
	var lines []string
	for i := len(ranges) - 1; i >= 0; i-- {
		r, err := w.widenUntilChanged(ranges[i])
		if err != nil {
			return "", err
		}
		if ranges = slices.DeleteFunc(ranges[:i], r.includes); r.to == nil {
			return "otherwise drop the commits, which together change nothing", nil
		}
		lines, i = append(lines, r.command()), len(ranges)
	}
	slices.Reverse(lines)
	return "otherwise a maintainer can review the commits with: " + strings.Join(lines, "\nand then with: "), nil
}

// smallestRanges returns ranges that hold each failed commit, oldest first, and each
// landing that fails for a reason of its own.
func (w *walk) smallestRanges(failed []*node) ([]attestRange, error) {
	var ranges []attestRange
	add := func(r attestRange) {
		if !slices.ContainsFunc(ranges, func(other attestRange) bool { return other.includes(r) }) {
			ranges = append(slices.DeleteFunc(ranges, r.includes), r)
		}
	}
	for _, n := range failed {
		starts := n.Parents
		if last := len(ranges) - 1; last >= 0 && !n.isMerge() && ranges[last].to.ID == n.firstParent() {
			starts = []artifact.ObjectID{ranges[last].from}
		}
		r, err := w.rangeTo(n, starts...)
		if err != nil {
			return nil, err
		}
		add(r)
	}
	fixed := pathsFixedByAttesting(failed)
	for _, landed := range w.landing.Paths {
		if tip := w.byID[landed.Commit]; landed.Failure != "" && !fixed[landed.Path] {
			r := w.wholeRange()
			if w.root != "" {
				var err error
				if r, err = w.rangeTo(tip, w.landingBases[tip]); err != nil {
					return nil, err
				}
			}
			add(r)
		}
	}
	slices.SortStableFunc(ranges, func(a, b attestRange) int { return a.to.index - b.to.index })
	return ranges, nil
}

// pathsFixedByAttesting returns the paths whose landing an attestation of the failed commits settles.
func pathsFixedByAttesting(failed []*node) map[artifact.Path]bool {
	paths := map[artifact.Path]bool{}
	for _, n := range failed {
		for _, delta := range n.changes {
			paths[delta.Path] = paths[delta.Path] || !n.usesSpent
		}
		for _, failure := range n.report.Failures {
			paths[failure.Path] = paths[failure.Path] || n.isMerge()
		}
	}
	return paths
}

// isBehindBase reports whether the failure comes from what the base has gained since
// the branch left it. No attestation of the branch as it stands would settle that.
func (w *walk) isBehindBase(failed []*node) (bool, error) {
	if w.root != "" || w.baseHistory.log.containsBase(w.head) {
		return false, nil
	} else if len(failed) > 0 {
		return slices.ContainsFunc(failed, func(n *node) bool { return n.usesSpent }), nil
	}
	for _, landed := range w.landing.Paths {
		at, merged := slices.BinarySearchFunc(w.mergeChanges, landed.Path, comparePath)
		if landed.Failure == "" || !merged {
			continue
		}
		own, err := w.fileIn(w.head, landed.Path)
		if err != nil || own != w.mergeChanges[at].After || landed.Failure != landing.NoReceipt.Error() {
			return err == nil, err
		}
	}
	return false, nil
}

// rangeTo returns the range up to a commit from the first start that leaves the
// base's commits out of it, or else the whole range.
func (w *walk) rangeTo(to *node, starts ...artifact.ObjectID) (attestRange, error) {
	if len(starts) == 0 {
		starts = []artifact.ObjectID{""}
	}
	for _, from := range starts {
		if commits, err := w.revListFromAncestor(from, to); len(commits) > 0 || err != nil {
			return attestRange{from, to, commits}, err
		}
	}
	return w.wholeRange(), nil
}

func (w *walk) wholeRange() attestRange {
	return attestRange{cmp.Or(w.root, w.base), w.byID[w.head], w.nodes}
}

// widenUntilChanged takes in earlier commits, or else all, until the range has a net
// change that could be attested. If there is none, it returns the zero review.
func (w *walk) widenUntilChanged(r attestRange) (attestRange, error) {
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
		if err != nil || slices.ContainsFunc(net, func(d git.Delta) bool { return w.basePolicy.Governs(d.Path) }) {
			return r, err
		}
		switch earlier := w.byID[r.from]; {
		case all:
			return attestRange{}, nil
		case earlier == nil || len(r.commits) == len(w.nodes):
			r, all = w.wholeRange(), true
		default:
			if r, err = w.rangeTo(r.to, earlier.Parents...); err != nil {
				return r, err
			}
		}
	}
}

// pendingAttestationHint describes an attestation that holds all the reviews and has
// approvals but no receipt, since finishing it asks less of people than a new one.
func (w *walk) pendingAttestationHint(ranges []attestRange) (string, error) {
	for _, id := range w.snap.Proposals() {
		a, err := w.load(id)
		if fault.Is(err, fault.StoreCorrupt) || fault.Is(err, fault.UnsupportedRepository) {
			continue // anyone can push a proposal, and it has no say in the verdict
		} else if err != nil {
			return "", err
		}
		if !a.isAttested() || len(a.history.Receipts) > 0 || w.byID[a.Head] == nil || a.notesErr != nil {
			continue
		}
		r := attestRange{from: a.Base, to: w.byID[a.Head]}
		if r.commits, err = w.revList(r.from, r.to); err != nil {
			return "", err
		} else if len(r.commits) == 0 {
			continue
		}
		policy := w.policyFor(r.commits[0], r.from)
		standing := policy.Approvals(Question{Artifact: a.Artifact, Notes: a.notes, History: a.history, Checkout: a.Checkout, At: time.Now()})
		_, closed := policy.ClosedBy(id, a.notes)
		switch {
		case closed || len(standing.Counted) == 0 || slices.ContainsFunc(ranges, func(other attestRange) bool { return !r.includes(other) }):
		case standing.Refusal == nil:
			return fmt.Sprintf("otherwise %s has all its approvals and lacks only the receipt; a maintainer records that with: %s", id.Short(), r.command()), nil
		default:
			return fmt.Sprintf("otherwise %s still needs %s, which a maintainer gives with: %s", id.Short(), strings.Join(standing.Missing, ", and "), r.command()), nil
		}
	}
	return "", nil
}
