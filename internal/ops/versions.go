package ops

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/refs"
)

// version is one link in a chain of proposals that supersede each other.
type version struct {
	id       artifact.ID
	artifact *refs.Artifact // nil if this clone lacks its manifest
	notes    []refs.Note
	applied  bool
	closing  refs.Note // has no kind unless a note ended it
	damage   error
}

func versionOf(s *dispatch.Session, id artifact.ID) version {
	v := version{id: id}
	history, err := s.Snapshot.History(id)
	v.artifact, v.notes, v.damage = s.Snapshot.Recall(id)
	v.damage, v.applied = cmp.Or(err, v.damage), err == nil && len(history.Receipts) > 0
	if !v.applied {
		v.closing, _ = s.Policy.ClosedBy(id, v.notes)
	}
	return v
}

func (v version) closed() bool { return v.closing.Kind != "" }

func (v version) open() bool { return v.artifact != nil && !v.applied && !v.closed() }

// latest follows supersessions to their end. They are unsigned, so they may
// lead in a circle.
func latest(s *dispatch.Session, id artifact.ID) version {
	for seen := map[artifact.ID]bool{}; ; {
		v := versionOf(s, id)
		if seen[id] = true; v.closing.Successor == "" || seen[v.closing.Successor] {
			return v
		}
		id = v.closing.Successor
	}
}

// heirOf returns the latest version of a proposal that this clone no longer
// has, or "".
func heirOf(s *dispatch.Session, prefix string) artifact.ID {
	if id := s.Snapshot.Remembered(prefix); id != "" {
		if last := latest(s, id).id; last != id {
			return last
		}
	}
	return ""
}

// earlier yields the ids of the versions that a replaces, newest first.
func earlier(s *dispatch.Session, a *refs.Artifact) iter.Seq[artifact.ID] {
	return func(yield func(artifact.ID) bool) {
		seen := map[artifact.ID]bool{a.ID: true}
		for id := a.Supersedes; id != "" && !seen[id] && yield(id); id = s.Snapshot.Replaced(id) {
			seen[id] = true
		}
	}
}

// later returns the ids of the versions that notes put after one, nearest first.
func later(s *dispatch.Session, id artifact.ID) []artifact.ID {
	ids := []artifact.ID{id}
	for i := 0; i < len(ids); i++ {
		_, notes, _ := s.Snapshot.Recall(ids[i]) // with no policy, which restore does without
		for _, note := range notes {
			if note.Successor != "" && !slices.Contains(ids, note.Successor) {
				ids = append(ids, note.Successor)
			}
		}
	}
	return ids[1:]
}

// successorOf starts the manifest of a new version, for the same tree as old.
func successorOf(old *refs.Artifact, changes []artifact.Change) *artifact.Manifest {
	m := *old.Manifest
	m.Supersedes, m.Changes = old.ID, changes
	if m.Bind == artifact.BindPaths {
		m.State = declaredState(&m)
	}
	return &m
}

// pathsLost returns the paths that old changes and m does not.
func pathsLost(old *refs.Artifact, m *artifact.Manifest) []artifact.Path {
	return slices.DeleteFunc(old.Paths(), func(path artifact.Path) bool {
		_, found := m.Change(path)
		return found
	})
}

// supersede stores m and closes old in its favour.
func supersede(s *dispatch.Session, old *refs.Artifact, m *artifact.Manifest) (*Proposed, error) {
	if s.Run != nil {
		m.Run = string(s.Run.ID)
	}
	if err := cmp.Or(checkProposal(s, m), dateAfresh(s, m)); err != nil {
		return nil, err
	}
	id, err := s.Keeper.Supersede(old, m, s.Author(), func(notes []refs.Note) error {
		return cmp.Or(s.Policy.CheckOpen(old.ID, notes), requireUnclaimed(s, old))
	})
	if err != nil {
		return nil, err
	}
	s.Effect.Artifact, s.Effect.Evidence = id, artifact.Digest(id)
	return &Proposed{ID: id, Paths: m.Paths(), After: m.Predecessor, Supersedes: old.ID}, nil
}

// stranded names the open proposals that build on one which has been superseded.
func stranded(s *dispatch.Session, old artifact.ID) (notes []string) {
	for _, id := range s.Snapshot.Proposals() {
		if a, err := s.Snapshot.Artifact(id); err == nil && a.Predecessor == old && versionOf(s, id).open() {
			notes = append(notes, fmt.Sprintf("%s builds on the old version; 'neutron refresh %[1]s' moves it over", id.Short()))
		}
	}
	return notes
}

// requireUnclaimed refuses an artifact that is applied, or is being applied.
func requireUnclaimed(s *dispatch.Session, a *refs.Artifact) error {
	if _, err := reload(s, a.ID); err != nil {
		return err
	}
	v, err := newViewer(s)
	if err != nil {
		return err
	}
	if state := v.view(a).State; slices.Contains([]State{Applying, NeedsRecovery}, state) {
		code := map[State]fault.Code{Applying: fault.TransactionConflict, NeedsRecovery: fault.UnknownMutationState}[state]
		return fault.New(code, "a transaction of %s has not finished", a.ID.Short()).Next("see 'neutron status %s'", a.ID.Short())
	}
	return requireOpen(s, a)
}
