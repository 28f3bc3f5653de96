package verify

import (
	"cmp"
	"context"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// A rebased run is found by content. It is a series of commits without merges whose net
// change touches only line pairs (see pairDiff) that the attestation changes.

// Limits on the search for the run that includes one commit.
const (
	maxRunDistance     = 250 // commits, in each direction
	maxRunAttestations = 100 // the nearest in time
	maxRunCandidates   = 256 // for each attestation
)

func (f *runFinder) findRebasedRun(ctx context.Context, n *node) error {
	if n.isMerge() {
		return nil
	}
	candidates := slices.DeleteFunc(slices.Clone(f.attestations), func(a *records) bool { return f.validate(n.policy, a, "") != nil })
	slices.SortStableFunc(candidates, func(a, b *records) int { return cmp.Compare(a.Time.Sub(n.Time).Abs(), b.Time.Sub(n.Time).Abs()) })
	for _, a := range candidates[:min(len(candidates), maxRunAttestations)] {
		guesses, err := f.candidateRuns(a, n)
		if err != nil {
			return err
		}
		for _, r := range guesses {
			if err := f.acceptRun(ctx, n, r); !isUnusable(err) {
				return err
			}
		}
	}
	return nil
}

// candidateRuns returns the series of commits around n in which all changes that a does not
// make cancel out. They are ordered by earliest end, then by latest start.
func (f *runFinder) candidateRuns(a *records, n *node) ([]*attestedRun, error) {
	starts := map[uint64][]*node{} // by the sum of the changes from there up to n
	var sum uint64
	for first, count := n, 0; first != nil && len(first.Parents) == 1 && count < maxRunDistance; first, count = f.byID[first.Parents[0]], count+1 {
		others, err := f.sumOtherChanges(a, first, n.policy)
		if err != nil {
			return nil, err
		}
		sum += others
		starts[sum] = append(starts[sum], first)
	}
	type end struct {
		*node
		sum uint64 // of the changes after n
	}
	var runs []*attestedRun
	for ends, i := []end{{n, 0}}, 0; i < min(len(ends), maxRunDistance) && len(runs) < maxRunCandidates; i++ {
		firsts := slices.DeleteFunc(slices.Clone(starts[-ends[i].sum]), func(first *node) bool { return first == ends[i].node })
		if len(firsts) > 0 {
			if early, err := f.lacksPartOf(a, ends[i].node, n.policy); err != nil {
				return nil, err
			} else if early {
				firsts = nil
			}
		}
		for _, first := range firsts[:min(len(firsts), maxRunCandidates-len(runs))] {
			runs = append(runs, &attestedRun{records: a, from: first.Parents[0], commits: f.linearCommits(first, ends[i].node)})
		}
		for _, child := range ends[i].children {
			if child.isMerge() {
				continue
			}
			others, err := f.sumOtherChanges(a, child, n.policy)
			if err != nil {
				return nil, err
			}
			ends = append(ends, end{child, ends[i].sum + others})
		}
	}
	return runs, nil
}

// lacksPartOf reports whether n's tree lacks some of the change that a attests.
func (f *runFinder) lacksPartOf(a *records, n *node, policy *Policy) (bool, error) {
	for _, change := range a.Changes {
		if !policy.Governs(change.Path) {
			continue
		}
		if lacks, err := f.lacks(n, link{records: a, Change: &change}); lacks || err != nil {
			return true, err
		}
	}
	return false, nil
}

// lacks reports whether n's tree lacks some of l's change. It compares line pairs, because
// a change that moves lines can merge cleanly a second time.
func (f *runFinder) lacks(n *node, l link) (bool, error) {
	file, err := f.fileOf(l, n.ID)
	if err != nil || !l.isEdit() || file == l.after() {
		return file.Exists() != l.After.Exists(), err
	}
	change, err := f.pairDiffIfPresent(l)
	if change == nil {
		return true, err
	}
	result, err := f.diffPairs(git.Entry{}, file)
	added, kept := change.added(result)
	return kept < added, err
}

// linearCommits returns the commits from first to last, with no merge between them.
func (w *walk) linearCommits(first, last *node) []*node {
	line := []*node{last}
	for last != first {
		last = w.byID[last.Parents[0]]
		line = append(line, last)
	}
	slices.Reverse(line)
	return line
}

type otherSumKey struct {
	attestation artifact.ID
	commit      *node
}

// sumOtherChanges sums the hashes of the line pairs that n changes and a does not, so that
// changes which undo each other add up to zero. It ignores paths, to allow for renames.
func (f *runFinder) sumOtherChanges(a *records, n *node, policy *Policy) (uint64, error) {
	key := otherSumKey{a.ID, n}
	if sum, known := f.otherSums[key]; known {
		return sum, nil
	}
	own, err := f.pairsOf(a)
	if err != nil {
		return 0, err
	}
	var sum uint64
	for _, delta := range n.changes {
		if !policy.Governs(delta.Path) {
			continue
		}
		changed, err := f.diffPairs(delta.Before, delta.After)
		if err != nil {
			return 0, err
		}
		for pair, count := range changed {
			if own[pair] == 0 {
				sum += pair * uint64(count)
			}
		}
	}
	f.otherSums[key] = sum
	return sum, nil
}

// pairsOf returns every line pair that an attestation changes, in any file.
func (f *runFinder) pairsOf(a *records) (pairDiff, error) {
	if pairs, known := f.pairs[a.ID]; known {
		return pairs, nil
	}
	pairs := pairDiff{}
	for _, change := range a.Changes {
		changed, err := f.pairDiffIfPresent(link{records: a, Change: &change})
		if err != nil {
			return nil, err
		}
		for pair := range changed {
			pairs[pair] = 1
		}
	}
	f.pairs[a.ID] = pairs
	return pairs, nil
}
