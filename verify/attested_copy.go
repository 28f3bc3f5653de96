package verify

import (
	"cmp"
	"context"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// After a rebase, a run is found by content: it is a line of commits, with no
// merge, that together change only pairs of lines which the attestation changes.

// The bounds of the search for the run that holds one commit.
const (
	maxRunReach        = 250 // commits, in each direction
	maxRunAttestations = 100 // the nearest in time
	maxRunGuesses      = 256 // for each attestation
)

func (f *runFinder) coverAsCopy(ctx context.Context, n *node) error {
	if n.isMerge() {
		return nil
	}
	candidates := slices.DeleteFunc(slices.Clone(f.attestations), func(a *applied) bool { return f.flaw(n.judgedBy, a, "") != nil })
	slices.SortStableFunc(candidates, func(a, b *applied) int { return cmp.Compare(a.Time.Sub(n.Time).Abs(), b.Time.Sub(n.Time).Abs()) })
	for _, a := range candidates[:min(len(candidates), maxRunAttestations)] {
		guesses, err := f.copiesOf(a, n)
		if err != nil {
			return err
		}
		for _, r := range guesses {
			if err := f.accept(ctx, n, r); !isUnusable(err) {
				return err
			}
		}
	}
	return nil
}

// copiesOf returns the lines of commits around n whose other changes cancel out.
// The earliest end comes first, and for each end the latest start.
func (f *runFinder) copiesOf(a *applied, n *node) ([]*run, error) {
	starts := map[uint64][]*node{} // by the sum of the changes from there up to n
	var sum uint64
	for first, count := n, 0; first != nil && len(first.Parents) == 1 && count < maxRunReach; first, count = f.byID[first.Parents[0]], count+1 {
		foreign, err := f.foreignChanges(a, first, n.judgedBy)
		if err != nil {
			return nil, err
		}
		sum += foreign
		starts[sum] = append(starts[sum], first)
	}
	type end struct {
		*node
		sum uint64 // of the changes after n
	}
	var runs []*run
	for ends, i := []end{{n, 0}}, 0; i < min(len(ends), maxRunReach) && len(runs) < maxRunGuesses; i++ {
		firsts := slices.DeleteFunc(slices.Clone(starts[-ends[i].sum]), func(first *node) bool { return first == ends[i].node })
		if len(firsts) > 0 {
			if early, err := f.lacksPartOf(a, ends[i].node, n.judgedBy); err != nil {
				return nil, err
			} else if early {
				firsts = nil
			}
		}
		for _, first := range firsts[:min(len(firsts), maxRunGuesses-len(runs))] {
			runs = append(runs, &run{applied: a, from: first.Parents[0], members: f.line(first, ends[i].node)})
		}
		for _, child := range ends[i].children {
			if child.isMerge() {
				continue
			}
			foreign, err := f.foreignChanges(a, child, n.judgedBy)
			if err != nil {
				return nil, err
			}
			ends = append(ends, end{child, ends[i].sum + foreign})
		}
	}
	return runs, nil
}

// lacksPartOf reports whether some of an attested change is still to be made after n.
func (f *runFinder) lacksPartOf(a *applied, n *node, policy *Policy) (bool, error) {
	for _, change := range a.Changes {
		if !policy.Governs(change.Path) {
			continue
		}
		if lacks, err := f.lacks(n, link{applied: a, Change: &change}); lacks || err != nil {
			return true, err
		}
	}
	return false, nil
}

// lacks goes by pairs of lines, since a change that moves lines can seem to apply twice.
func (f *runFinder) lacks(n *node, l link) (bool, error) {
	file, err := f.fileOf(l, n.ID)
	if err != nil || !l.isEdit() || file == l.after() {
		return file.Exists() != l.After.Exists(), err
	}
	change, err := f.footprintIfThere(l)
	if change == nil {
		return true, err
	}
	result, err := f.footprint(git.Entry{}, file)
	added, kept := change.added(result)
	return kept < added, err
}

// line returns the commits from first to last, which have no merge between them.
func (w *walk) line(first, last *node) []*node {
	line := []*node{last}
	for last != first {
		last = w.byID[last.Parents[0]]
		line = append(line, last)
	}
	slices.Reverse(line)
	return line
}

type foreignKey struct {
	attestation artifact.ID
	commit      *node
}

// foreignChanges sums the hashes of the pairs that n changes and a does not, so that
// changes which undo each other add up to zero. Paths do not count, for renames.
func (f *runFinder) foreignChanges(a *applied, n *node, policy *Policy) (uint64, error) {
	key := foreignKey{a.ID, n}
	if sum, known := f.foreign[key]; known {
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
		changed, err := f.footprint(delta.Before, delta.After)
		if err != nil {
			return 0, err
		}
		for pair, count := range changed {
			if own[pair] == 0 {
				sum += pair * uint64(count)
			}
		}
	}
	f.foreign[key] = sum
	return sum, nil
}

// pairsOf returns every pair that an attestation changes, in any file.
func (f *runFinder) pairsOf(a *applied) (footprint, error) {
	if pairs, known := f.pairs[a.ID]; known {
		return pairs, nil
	}
	pairs := footprint{}
	for _, change := range a.Changes {
		changed, err := f.footprintIfThere(link{applied: a, Change: &change})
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
