package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// Limits on the search for one path's carried changes.
const (
	maxCarriedLinks  = 100 // receipts whose content is read, the nearest in time
	maxCarriedChains = 200 // chains of them that are compared, for each content
	maxUselessLinks  = 10  // in a row, in one chain
	maxCarryMerges   = 200
	maxIntermediates = 20
)

var errSearchBound = unusable(fmt.Sprintf("no receipt was found for this change; the search stopped after %d merges", maxCarryMerges))

// carry looks for receipts whose changes, merged onto delta.Before, give delta.After.
func (r *storeReader) carry(ctx context.Context, change treeChange, delta git.Delta, usable linkFilter) ([]step, error) {
	links, err := r.editsOf(change, delta.Path)
	if err != nil {
		return nil, err
	}
	s := &carrySearch{storeReader: r, usable: usable, byBefore: linkGraph{}, tried: map[[2]git.Entry]bool{}}
	for _, l := range links {
		s.byBefore[l.before()] = append(s.byBefore[l.before()], l)
	}
	s.nearest = links[:min(len(links), maxCarriedLinks)]
	// Receipts made after a rebase match exactly, so only the start of the way may need
	// merging.
	for _, intermediate := range intermediates(links, delta.After) {
		var rest []link
		if intermediate != delta.After {
			if rest, err = s.byBefore.usableChain(intermediate, delta.After, usable); isUnusable(err) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		steps, err := s.findSteps(ctx, delta.Before, intermediate, rest)
		if !errors.Is(err, errNoMatch) {
			return append(steps, exactSteps(rest)...), err
		}
	}
	return nil, firstReason(s.reason)
}

// editsOf returns the edits that could apply to path, the nearest in time first: those
// recorded for it, and for former names of the file that no longer exist.
func (r *storeReader) editsOf(change treeChange, path artifact.Path) ([]link, error) {
	names, err := r.formerNames(path)
	if err != nil {
		return nil, err
	}
	var links []link
	for _, name := range append([]otherName{{path: path}}, names...) {
		if there, err := change.deltaAt(name.path); err != nil {
			return nil, err
		} else if name.via != nil && there.After.Exists() {
			continue
		}
		for _, l := range r.linksAt(name.path).loaded {
			l.landsAt, l.via = path, name.via
			if l.isEdit() {
				links = append(links, l)
			}
		}
	}
	slices.SortStableFunc(links, func(a, b link) int { return cmp.Compare(a.Time.Sub(change.time).Abs(), b.Time.Sub(change.time).Abs()) })
	return links, nil
}

// intermediates returns goal, and the nearest contents from which links lead to it.
func intermediates(links []link, goal git.Entry) []git.Entry {
	found := []git.Entry{goal}
	for n := 0; n < len(found); n++ {
		for _, l := range links {
			if l.after() == found[n] && len(found) < maxIntermediates && !slices.Contains(found, l.before()) {
				found = append(found, l.before())
			}
		}
	}
	return found
}

type carrySearch struct {
	*storeReader
	usable   linkFilter
	byBefore linkGraph
	nearest  []link
	tried    map[[2]git.Entry]bool
	merges   int
	reason   error // why a matching chain cannot be used
}

// findSteps returns steps from one content to another that avoid the used links, or
// errNoMatch.
func (s *carrySearch) findSteps(ctx context.Context, from, goal git.Entry, used []link) ([]step, error) {
	if from == goal {
		return nil, nil
	} else if s.tried[[2]git.Entry{from, goal}] {
		return nil, errNoMatch
	}
	s.tried[[2]git.Entry{from, goal}] = true
	usable := s.usable.only(func(l link) bool { return !l.in(used) })
	if chain, err := s.byBefore.usableChain(from, goal, usable); !isUnusable(err) {
		return exactSteps(chain), err
	} else if len(s.nearest) == 0 {
		return nil, errNoMatch
	}
	want, err := s.diffPairs(from, goal)
	if err != nil {
		return nil, err
	}
	for _, guess := range []func(want pairDiff, goal git.Entry) ([][]link, error){s.sameChange, s.partsOfChange} {
		chains, err := guess(want, goal)
		if err != nil {
			return nil, err
		}
		for _, chain := range chains {
			if steps, err := s.findStepsVia(ctx, chain, from, goal, used); !errors.Is(err, errNoMatch) {
				return steps, err
			}
		}
	}
	return nil, errNoMatch
}

// findStepsVia is findSteps with the merge of a chain's net change as the first step.
func (s *carrySearch) findStepsVia(ctx context.Context, chain []link, from, goal git.Entry, used []link) ([]step, error) {
	if slices.ContainsFunc(chain, func(l link) bool { return l.in(used) }) {
		return nil, errNoMatch
	}
	s.merges++
	if s.merges > maxCarryMerges {
		return nil, errSearchBound
	}
	merged, err := s.tryMerge(ctx, chain[0].before(), from, chain[len(chain)-1])
	if err == nil && merged == from {
		err = errNoMatch
	} else if err == nil {
		_, err = s.usable.all(chain)
	}
	if isUnusable(err) {
		if merged == goal {
			s.reason = firstReason(s.reason, err)
		}
		return nil, errNoMatch
	} else if err != nil {
		return nil, err
	}
	rest, err := s.findSteps(ctx, merged, goal, slices.Concat(used, chain))
	return append([]step{{links: chain, merged: true}}, rest...), err
}

// sameChange returns the first link whose pairDiff equals want.
func (s *carrySearch) sameChange(want pairDiff, _ git.Entry) ([][]link, error) {
	for _, l := range s.nearest {
		if f, err := s.pairDiffOfChain([]link{l}); err != nil || maps.Equal(f, want) {
			return [][]link{{l}}, err
		}
	}
	return nil, nil
}

// partsOfChange returns the chains that make part of the wanted change and add no line pair
// that goal lacks. They are ordered by fewest unwanted pairs, then by most wanted ones.
func (s *carrySearch) partsOfChange(want pairDiff, goal git.Entry) ([][]link, error) {
	inGoal, err := s.diffPairs(git.Entry{}, goal)
	if err != nil {
		return nil, err
	}
	type part struct {
		chain          []link
		wanted, others int
	}
	var parts []part
	useful := map[use]bool{}
	chains := slices.Collect(slices.Chunk(s.nearest, 1))
	for n := 0; n < len(chains); n++ {
		chain := chains[n]
		f, err := s.pairDiffOfChain(chain)
		if err != nil {
			return nil, err
		}
		last, err := s.pairDiffOfChain(chain[len(chain)-1:])
		if err != nil {
			return nil, err
		}
		wanted := f.shared(want)
		useful[chain[len(chain)-1].use()] = last.shared(want) > 0
		if added, kept := f.added(inGoal); wanted > 0 && kept == added {
			parts = append(parts, part{chain, wanted, len(f) - wanted})
		}
		// Tolerate some links that add nothing wanted, since later links may overwrite them.
		if wanted == 0 || len(chain) > maxUselessLinks && !slices.ContainsFunc(chain[len(chain)-maxUselessLinks:], func(l link) bool { return useful[l.use()] }) {
			continue
		}
		for _, next := range s.byBefore[chain[len(chain)-1].after()] {
			if !next.in(chain) && len(chains) < len(s.nearest)+maxCarriedChains {
				// Extend this chain before trying others, since a squash matches a long chain.
				chains = slices.Insert(chains, n+1, append(slices.Clone(chain), next))
			}
		}
	}
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Or(a.others-b.others, b.wanted-a.wanted) })
	chains = make([][]link, len(parts))
	for i, p := range parts {
		chains[i] = p.chain
	}
	return chains, nil
}

// pairDiffOfChain returns nil for a chain whose content is not in this clone.
func (s *carrySearch) pairDiffOfChain(chain []link) (pairDiff, error) {
	f, err := s.diffPairs(chain[0].before(), chain[len(chain)-1].after())
	if !errors.Is(err, git.ErrMissing) {
		return f, err
	}
	_, err = s.usable.all(chain)
	if err == nil {
		s.reason = firstReason(s.reason, contentMissing(chain[0]))
	}
	return nil, ignoreUnusable(err)
}

// tryMerge merges the change from before to last's result onto other content. It returns
// errNoMatch for a conflict.
func (r *storeReader) tryMerge(ctx context.Context, before, onto git.Entry, last link) (git.Entry, error) {
	merged, clean, err := r.merge(ctx, before, onto, last.after())
	switch {
	case errors.Is(err, git.ErrMissing):
		return merged, contentMissing(last)
	case err == nil && !clean:
		return merged, errNoMatch
	}
	return merged, err
}

func contentMissing(l link) error {
	return unusable("it may carry " + l.ID.Short() + ", whose content is not in this clone")
}
