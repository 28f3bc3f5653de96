package verify

import (
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
)

// link is one artifact's change to one path.
type link struct {
	*applied
	*artifact.Change

	at          artifact.Path // where it lands: at its own path, unless via says otherwise
	via         []artifact.ID // the receipts that renamed the file since
	renamedFrom artifact.Path // set if it creates a file, and brings along the edits to this one
}

// linkTo returns a's change to path, if it has one.
func (a *applied) linkTo(path artifact.Path) (link, bool) {
	change, found := a.Change(path)
	return link{applied: a, Change: &change, at: path}, found
}

func (l link) use() use          { return use{l.ID, l.Path} }
func (l link) before() git.Entry { return git.EntryOf(l.Before) }
func (l link) after() git.Entry  { return git.EntryOf(l.After) }
func (l link) isEdit() bool      { return l.Before.Exists() && l.After.Exists() }

func (l link) sameReceipt(other link) bool { return l.ID == other.ID }

func (l link) in(links []link) bool {
	return slices.ContainsFunc(links, func(other link) bool { return other.use() == l.use() })
}

// uses returns the changes that l uses up.
func (l link) uses() []use {
	if l.renamedFrom != "" {
		return []use{l.use(), {l.ID, l.renamedFrom}}
	}
	return []use{l.use()}
}

// use is an artifact's change to one path. It lands once in any history.
type use struct {
	artifact artifact.ID
	path     artifact.Path
}

// trail is one path's links, newest first. It reads the ledger no further back
// than it is asked to, and nothing twice, so the cost of a commit does not grow
// with the path's history.
type trail struct {
	ledger *ledger
	path   artifact.Path
	index  *refs.PathIndex

	read  int // entries of the index
	links []link
	from  graph
}

func (r *ledger) trail(path artifact.Path) *trail {
	if r.trails[path] == nil {
		r.trails[path] = r.newTrail(path, r.snap.PathIndex(path))
	}
	return r.trails[path]
}

func (r *ledger) newTrail(path artifact.Path, index *refs.PathIndex) *trail {
	return &trail{ledger: r, path: path, index: index, from: graph{}}
}

// readWhile takes in the index's next entries for as long as they are wanted.
func (t *trail) readWhile(wanted func(refs.IndexEntry) bool) error {
	for ; ; t.read++ {
		entry, found, err := t.index.At(t.read)
		if !wanted(entry) {
			return nil
		} else if !found {
			return err
		}
		a, err := t.ledger.load(entry.Artifact)
		if err != nil {
			return err
		}
		if l, found := a.linkTo(t.path); found {
			t.links, t.from[l.before()] = append(t.links, l), append(t.from[l.before()], l)
		}
	}
}

func (t *trail) readAll() error { return t.readWhile(func(refs.IndexEntry) bool { return true }) }

// readBackTo reads every link that was recorded at that time or later.
func (t *trail) readBackTo(since time.Time) error {
	return t.readWhile(func(entry refs.IndexEntry) bool { return entry.Time.IsZero() || !entry.Time.Before(since) })
}

// isSince reports whether l has a receipt from that time or later.
func (l link) isSince(since time.Time) bool {
	return slices.ContainsFunc(l.history.Receipts, func(r refs.Receipt) bool { return !r.Time.Before(since) })
}

// startingFrom returns the link from some content that has n newer ones, if there is one.
func (t *trail) startingFrom(start git.Entry, n int) (l link, found bool, err error) {
	err = t.readWhile(func(refs.IndexEntry) bool { return len(t.from[start]) <= n })
	if err != nil || len(t.from[start]) <= n {
		return l, false, err
	}
	return t.from[start][n], true, nil
}
