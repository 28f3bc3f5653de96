package submit

import (
	"context"

	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
)

// DropAppliedEdits forgets the taken edits that an applied later version holds in full.
func (au Author) DropAppliedEdits(ctx context.Context) error {
	taken, err := au.Keeper.AllTaken()
	if err != nil || len(taken) == 0 {
		return err
	}
	if au, err = au.Reload(); err != nil {
		return err
	}
	for id := range taken {
		first, err := au.Snapshot.Artifact(id)
		if err != nil {
			continue // what is damaged stays for doctor to report
		}
		// Anyone can name a successor, so it needs a valid receipt and the same bytes.
		last := au.Latest(id)
		if _, _, invalid := au.Policy.Receipt(au.Snapshot, last.ID); last.ID == id || invalid != nil || !au.includes(ctx, last.Artifact, first) {
			continue
		}
		if err := au.Keeper.DropTaken(id); err != nil {
			return err
		}
	}
	return nil
}

// includes reports whether making first's change after last would add nothing.
func (au Author) includes(ctx context.Context, last, first *refs.Artifact) bool {
	for _, edit := range first.Changes {
		// A refresh leaves out what was committed meanwhile.
		result, err := au.Repo.FileAt(au.Head.Tree, edit.Path)
		if err != nil {
			return false
		}
		if change, found := last.Change(edit.Path); found {
			result = git.EntryOf(change.After)
		}
		if merged, err := au.Repo.MergeFile(ctx, git.EntryOf(edit.Before), result, git.EntryOf(edit.After)); err != nil || merged.Entry != result {
			return false
		}
	}
	return true
}
