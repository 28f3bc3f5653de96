package verify

import (
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
)

// link is one artifact's change to one path. Links form a chain when each starts from the
// content that the one before produced.
type link struct {
	*records
	*artifact.Change

	landsAt     artifact.Path // its own path, unless via is set
	via         []artifact.ID // the receipts that renamed the file since
	renamedFrom artifact.Path // for a rename, the old path, whose edits move to the new one
}

// linkTo returns a's change to path, if it has one.
func (a *records) linkTo(path artifact.Path) (link, bool) {
	change, found := a.Change(path)
	return link{records: a, Change: &change, landsAt: path}, found
}

func (l link) use() use          { return use{l.ID, l.Path} }
func (l link) before() git.Entry { return git.EntryOf(l.Before) }
func (l link) after() git.Entry  { return git.EntryOf(l.After) }
func (l link) isEdit() bool      { return l.Before.Exists() && l.After.Exists() }

func (l link) sameReceipt(other link) bool { return l.ID == other.ID }

func (l link) in(links []link) bool {
	return slices.ContainsFunc(links, func(other link) bool { return other.use() == l.use() })
}

// uses returns the changes that using l spends: for a rename, also the deletion.
func (l link) uses() []use {
	if l.renamedFrom != "" {
		return []use{l.use(), {l.ID, l.renamedFrom}}
	}
	return []use{l.use()}
}

// use identifies an artifact's change to one path, which may land once in any history.
type use struct {
	artifact artifact.ID
	path     artifact.Path
}

// pathLinks holds one path's links, newest first. It loads them from the ledger on demand,
// so that the cost of checking a commit does not grow with the path's history.
type pathLinks struct {
	reader *storeReader
	path   artifact.Path
	index  *refs.PathIndex

	entriesRead int
	loaded      []link
	byBefore    linkGraph
}

func (r *storeReader) linksAt(path artifact.Path) *pathLinks {
	if r.links[path] == nil {
		r.links[path] = r.newPathLinks(path, r.snap.PathIndex(path))
	}
	return r.links[path]
}

func (r *storeReader) newPathLinks(path artifact.Path, index *refs.PathIndex) *pathLinks {
	return &pathLinks{reader: r, path: path, index: index, byBefore: linkGraph{}}
}

// readWhile loads further entries of the index for as long as wanted returns true.
func (p *pathLinks) readWhile(wanted func(refs.IndexEntry) bool) error {
	for ; ; p.entriesRead++ {
		entry, found, err := p.index.At(p.entriesRead)
		if !wanted(entry) {
			return nil
		} else if !found {
			return err
		}
		a, err := p.reader.load(entry.Artifact)
		if err != nil {
			return err
		}
		if l, found := a.linkTo(p.path); found {
			p.loaded = append(p.loaded, l)
			p.byBefore[l.before()] = append(p.byBefore[l.before()], l)
		}
	}
}

func (p *pathLinks) readAll() error { return p.readWhile(func(refs.IndexEntry) bool { return true }) }

// readBackTo reads every link that was recorded at that time or later.
func (p *pathLinks) readBackTo(since time.Time) error {
	return p.readWhile(func(entry refs.IndexEntry) bool { return entry.Time.IsZero() || !entry.Time.Before(since) })
}

// isSince reports whether l has a receipt from that time or later.
func (l link) isSince(since time.Time) bool {
	return slices.ContainsFunc(l.history.Receipts, func(r refs.Receipt) bool { return !r.Time.Before(since) })
}

// nthFrom returns the nth newest link that starts from the given content, counting from 0.
func (p *pathLinks) nthFrom(start git.Entry, n int) (l link, found bool, err error) {
	err = p.readWhile(func(refs.IndexEntry) bool { return len(p.byBefore[start]) <= n })
	if err != nil || len(p.byBefore[start]) <= n {
		return l, false, err
	}
	return p.byBefore[start][n], true, nil
}

// linkFilter returns nil if a link may be used, and an unusable error if it may not.
type linkFilter func(link) error

// only returns a filter that also rejects the links that are not wanted.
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

// findExactChain finds receipts that lead from delta.Before to delta.After without a merge:
// a single one, or else the shortest chain. Of several single ones it takes the newest and
// reads no further; with oldest set it takes the oldest, leaving the rest for later
// commits. If it finds none, it has loaded all of the path's links, and the error is
// unusable.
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

// usableChain returns the shortest chain of usable links between two different contents.
// The filter can be slow, so it runs only on the links of candidate chains.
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
		refused[rejected] = true
		reason = firstReason(reason, err)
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
// links. Unlike shortest, it may visit the same content more than once.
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
