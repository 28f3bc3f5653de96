package verify

import (
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// linkFilter says whether a link may be used. An unusable error says why not.
type linkFilter func(link) error

// only narrows a vetter to the links that are wanted.
func (usable linkFilter) only(wanted func(link) bool) linkFilter {
	return func(l link) error {
		if !wanted(l) {
			return errNoMatch
		}
		return usable(l)
	}
}

func (usable linkFilter) all(links []link) (rejected artifact.ID, err error) {
	for _, l := range links {
		if err := usable(l); err != nil {
			return l.ID, err
		}
	}
	return "", nil
}

// findExactChain finds receipts that lead from a delta's before to its after without any
// merge: a single one, or else the shortest chain. It takes the newest single receipt
// and reads no further, unless other commits may need that one and so oldest is set.
// When it finds none, it has read the whole trail, and the error is unusable.
func (r *storeReader) findExactChain(delta git.Delta, oldest bool, usable linkFilter) ([]link, error) {
	var reason error
	var single []link
	links := r.linksAt(delta.Path)
	for n := 0; single == nil || oldest; n++ {
		l, found, err := links.nthFrom(delta.Before, n)
		if err != nil {
			return nil, err
		} else if !found {
			break
		}
		if l.after() != delta.After {
			continue
		}
		if err = usable(l); err == nil {
			single = []link{l}
		} else if !isUnusable(err) {
			return nil, err
		}
		reason = firstReason(reason, err)
	}
	if single != nil {
		return single, nil
	}
	chain, err := links.byBefore.usableChain(delta.Before, delta.After, usable)
	if isUnusable(err) {
		err = firstReason(reason, err)
	}
	return chain, err
}

// linkGraph holds a path's links by the content that they start from.
type linkGraph map[git.Entry][]link

// usableChain returns the shortest chain of usable links between two different
// contents. Vetting can be costly, so only links on some chain get that far.
func (g linkGraph) usableChain(start, goal git.Entry, usable linkFilter) ([]link, error) {
	var reason error
	for refused := map[artifact.ID]bool{}; ; {
		chain := g.shortest(start, goal, refused)
		if chain == nil {
			return nil, firstReason(reason)
		}
		rejected, err := usable.all(chain)
		if !isUnusable(err) {
			return chain, err
		}
		refused[rejected], reason = true, firstReason(reason, err)
	}
}

// shortest returns the shortest chain between two different contents, or nil.
func (g linkGraph) shortest(start, goal git.Entry, refused map[artifact.ID]bool) []link {
	reachedBy := map[git.Entry]link{start: {}}
	for queue := []git.Entry{start}; len(queue) > 0; queue = queue[1:] {
		for _, l := range g[queue[0]] {
			if _, seen := reachedBy[l.after()]; seen || refused[l.ID] {
				continue
			}
			reachedBy[l.after()] = l
			if l.after() != goal {
				queue = append(queue, l.after())
				continue
			}
			var chain []link
			for at := goal; at != start; at = reachedBy[at].before() {
				chain = append(chain, reachedBy[at])
			}
			slices.Reverse(chain)
			return chain
		}
	}
	return nil
}

// chainIncluding returns the shortest chain from start to goal that has all the required
// links. Unlike shortest, it may pass a content more than once.
func (g linkGraph) chainIncluding(start, goal git.Entry, required []link, usable linkFilter) ([]link, error) {
	const maxChains = 20_000
	chains := [][]link{nil}
	for n := 0; n < len(chains); n++ {
		chain, at := chains[n], start
		if len(chain) > 0 {
			at = chain[len(chain)-1].after()
		}
		if at == goal && !slices.ContainsFunc(required, func(l link) bool { return !l.in(chain) }) {
			return chain, nil
		}
		for _, next := range g[at] {
			if next.in(chain) || len(chains) == maxChains {
				continue
			}
			if err := usable(next); err == nil {
				chains = append(chains, append(slices.Clone(chain), next))
			} else if !isUnusable(err) {
				return nil, err
			}
		}
	}
	return nil, errNoMatch
}
