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
	*records
	*artifact.Change

	landsAt     artifact.Path // where it lands: at its own path, unless via says otherwise
	via         []artifact.ID // the receipts that renamed the file since
	renamedFrom artifact.Path // set if it creates a file, and brings along the edits to this one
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

// pathLinks is one path's links, newest first. It reads the ledger no further back
// than it is asked to, and nothing twice, so the cost of a commit does not grow
// with the path's history.
type pathLinks struct {
	reader *storeReader
	path   artifact.Path
	index  *refs.PathIndex

	entriesRead int // entries of the index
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

// readWhile takes in the index's next entries for as long as they are wanted.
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
			p.loaded, p.byBefore[l.before()] = append(p.loaded, l), append(p.byBefore[l.before()], l)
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

// nthFrom returns the link from some content that has n newer ones, if there is one.
func (p *pathLinks) nthFrom(start git.Entry, n int) (l link, found bool, err error) {
	err = p.readWhile(func(refs.IndexEntry) bool { return len(p.byBefore[start]) <= n })
	if err != nil || len(p.byBefore[start]) <= n {
		return l, false, err
	}
	return p.byBefore[start][n], true, nil
}
