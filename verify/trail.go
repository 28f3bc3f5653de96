package verify

import (
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
)

// link is one artifact's change to one path.
type link struct {
	*applied
	*artifact.Change
}

// linkTo returns a's change to path, if it has one.
func (a *applied) linkTo(path artifact.Path) (link, bool) {
	change, found := a.Change(path)
	return link{a, &change}, found
}

func (l link) use() use { return use{l.ID, l.Path} }

// graph holds a path's links by the content that they start from.
type graph map[git.Entry][]link

// trail is one path's links, newest first. It reads the ledger no further back
// than it is asked to, and nothing twice, so the cost of a commit does not grow
// with the path's history.
type trail struct {
	ledger *ledger
	path   artifact.Path
	index  *refs.PathIndex

	read     int // entries of the index
	links    []link
	from     graph
	attested []link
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
			before := git.EntryOf(l.Before)
			t.links, t.from[before] = append(t.links, l), append(t.from[before], l)
			if l.Bind == artifact.BindCommits {
				t.attested = append(t.attested, l)
			}
		}
	}
}

func (t *trail) readAll() error { return t.readWhile(func(refs.IndexEntry) bool { return true }) }

// readBackTo reads every link that was recorded at that time or later.
func (t *trail) readBackTo(since time.Time) error {
	return t.readWhile(func(entry refs.IndexEntry) bool { return entry.Time.IsZero() || !entry.Time.Before(since) })
}

// startingFrom returns the link from some content that has n newer ones, if there is one.
func (t *trail) startingFrom(start git.Entry, n int) (l link, found bool, err error) {
	err = t.readWhile(func(refs.IndexEntry) bool { return len(t.from[start]) <= n })
	if err != nil || len(t.from[start]) <= n {
		return l, false, err
	}
	return t.from[start][n], true, nil
}

// attestationsOf returns the attested changes to path, newest first.
func (r *ledger) attestationsOf(path artifact.Path) ([]link, error) {
	t := r.trail(path)
	err := t.readAll()
	return t.attested, err
}
