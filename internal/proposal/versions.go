package proposal

import (
	"maps"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/refs"
)

// A proposal's versions are linked by supersession notes. Those are unsigned, so
// the links may form a cycle, and they only ever select what to look at.

// Latest follows supersessions to the newest version of a proposal.
func (s Set) Latest(id artifact.ID) Proposal {
	seen := map[artifact.ID]bool{}
	for {
		p := s.Get(id)
		seen[id] = true
		if id = p.Successor(); id == "" || seen[id] {
			return p
		}
	}
}

// Successor returns the id of the version that superseded p, or "".
func (p Proposal) Successor() artifact.ID {
	if !p.Closed() {
		return ""
	}
	return p.Closing.Successor
}

// LatestSuccessor returns the newest version of a superseded proposal that this
// clone knows only from the notes, or "".
func (s Set) LatestSuccessor(prefix string) artifact.ID {
	if id := s.Snapshot.Remembered(prefix); id != "" {
		if last := s.Latest(id).ID; last != id {
			return last
		}
	}
	return ""
}

// EarlierVersions returns the ids of the versions that a replaces, newest first.
func (s Set) EarlierVersions(a *refs.Artifact) []artifact.ID {
	ids := []artifact.ID{a.ID}
	for id := a.Supersedes; id != "" && !slices.Contains(ids, id); id = s.Snapshot.Replaced(id) {
		ids = append(ids, id)
	}
	return ids[1:]
}

// LaterVersions returns the ids that any note names as a successor of id, nearest
// first. It needs no policy, so that restore works without one.
func LaterVersions(snap *refs.Snapshot, id artifact.ID) []artifact.ID {
	ids := []artifact.ID{id}
	for i := 0; i < len(ids); i++ {
		_, notes, _ := snap.Recall(ids[i]) // damaged notes end the chain, and doctor reports them
		for _, note := range notes {
			if note.Successor != "" && !slices.Contains(ids, note.Successor) {
				ids = append(ids, note.Successor)
			}
		}
	}
	return ids[1:]
}

// EditHolders maps each version to the nearest one, itself or earlier, that has
// taken edits. Those stay filed under the proposal that took them, however often
// it is superseded.
func EditHolders(snap *refs.Snapshot, taken map[artifact.ID]bool) map[artifact.ID]artifact.ID {
	holder, distance := map[artifact.ID]artifact.ID{}, map[artifact.ID]int{}
	for _, first := range slices.Sorted(maps.Keys(taken)) {
		for i, id := range append([]artifact.ID{first}, LaterVersions(snap, first)...) {
			if holder[id] == "" || i < distance[id] {
				holder[id], distance[id] = first, i
			}
		}
	}
	return holder
}

// PathsLeftOut returns the paths that old changes and m does not.
func PathsLeftOut(old *refs.Artifact, m *artifact.Manifest) []artifact.Path {
	return slices.DeleteFunc(old.Paths(), func(path artifact.Path) bool {
		_, found := m.Change(path)
		return found
	})
}

// HasLaterReceipt reports whether any later version of id has a receipt. Like
// LaterVersions it needs no policy.
func HasLaterReceipt(snap *refs.Snapshot, id artifact.ID) bool {
	return slices.ContainsFunc(LaterVersions(snap, id), func(later artifact.ID) bool {
		history, err := snap.History(later)
		return err == nil && len(history.Receipts) > 0
	})
}

// CheckDeclared refuses a path that a proposal does not change.
func CheckDeclared(a *refs.Artifact, path artifact.Path) error {
	if _, declared := a.Change(path); !declared {
		return fault.New(fault.NotFound, "the proposal does not change %s", path).Next("it changes %s", safetext.List(a.Paths()))
	}
	return nil
}
