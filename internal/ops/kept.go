package ops

import (
	"context"
	"maps"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
)

// Edits that --take moved stay filed under the proposal that took them, however
// often that is superseded.

// keepers maps each version to the nearest one, itself or an earlier one, under
// which edits are kept. It goes by the notes, which outlast gc.
func keepers(s *dispatch.Session, taken map[artifact.ID]bool) map[artifact.ID]artifact.ID {
	keeper, distance := map[artifact.ID]artifact.ID{}, map[artifact.ID]int{}
	for _, first := range slices.Sorted(maps.Keys(taken)) {
		for i, id := range append([]artifact.ID{first}, later(s, first)...) {
			if keeper[id] == "" || i < distance[id] {
				keeper[id], distance[id] = first, i
			}
		}
	}
	return keeper
}

// releaseEdits drops the kept edits that an applied successor holds in full.
func releaseEdits(ctx context.Context, s *dispatch.Session) error {
	taken, err := s.Keeper.AllTaken()
	if err != nil || len(taken) == 0 {
		return err
	}
	if s.Snapshot, err = s.Store.Snapshot(); err != nil {
		return err
	}
	for id := range taken {
		first, err := s.Snapshot.Artifact(id)
		if err != nil {
			continue // what is damaged stays for doctor to report
		}
		// Anyone can name a successor, so its receipt and its bytes decide.
		last := latest(s, id)
		if _, _, void := s.Policy.Receipt(s.Snapshot, last.id); last.id == id || void != nil || !holdsAll(ctx, s, last.artifact, first) {
			continue
		}
		if err := s.Keeper.DropTaken(id); err != nil {
			return err
		}
	}
	return nil
}

// holdsAll reports whether making first's change after last would add nothing.
func holdsAll(ctx context.Context, s *dispatch.Session, last, first *refs.Artifact) bool {
	for _, edit := range first.Changes {
		// A refresh leaves out what was committed meanwhile.
		result, err := s.Repo.FileAt(s.Head.Tree, edit.Path)
		if err != nil {
			return false
		}
		if change, found := last.Change(edit.Path); found {
			result = git.EntryOf(change.After)
		}
		if merged, err := s.Repo.MergeFile(ctx, git.EntryOf(edit.Before), result, git.EntryOf(edit.After)); err != nil || merged.Entry != result {
			return false
		}
	}
	return true
}
