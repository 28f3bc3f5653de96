package draft

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/intake"
)

// Conflicts are the paths at which a draft and its checkout have both changed.
type Conflicts struct {
	Marked   []artifact.Path `json:"marked"`   // the draft's file has both versions, between markers
	Unmarked []artifact.Path `json:"unmarked"` // not text, or deleted on one side: the draft's version stays
}

// Merged is a kept draft, with the conflicts that wait in it.
type Merged struct {
	Run run.ID `json:"run"`
	Dir string `json:"draft"`
	Conflicts
}

// Describe returns the draft with conflicts that were just found.
func (d *Draft) Describe(found Conflicts) *Merged {
	return &Merged{d.Run, d.Dir, Conflicts{append([]artifact.Path{}, found.Marked...), append([]artifact.Path{}, found.Unmarked...)}}
}

// MarkConflicts merges the checkout's side of each conflict into the draft, and advances the base to it.
// Whatever the draft holds at those paths afterwards counts as the resolution. below is what the draft's
// proposal builds on.
func (d *Draft) MarkConflicts(ctx context.Context, work *Work, below proposal.Stack) (Conflicts, error) {
	tree, err := below.OpenTree(ctx, d.repo, artifact.BindPaths)
	if err != nil {
		return Conflicts{}, err
	}
	merged, err := (&intake.Reader{Repo: d.repo, Tree: tree}).ReplayMarking(ctx, work.Deltas)
	if err != nil || len(merged.Unsettled) == 0 {
		return Conflicts{}, err
	}
	found, own := Conflicts{merged.Marked, merged.Unmarked}, map[artifact.Path]git.Delta{}
	for _, delta := range work.Deltas {
		own[delta.Path] = delta
	}
	var marked []git.File
	var renamed []artifact.Path // in the checkout, so the draft's file is now under the new name
	var step []git.Delta
	for _, delta := range merged.Unsettled {
		switch {
		case delta.After == own[delta.Path].After:
		case delta.After.Exists():
			marked = append(marked, git.File{Path: delta.Path, Entry: delta.After})
		default:
			renamed = append(renamed, delta.Path)
		}
		step = append(step, git.Delta{Path: delta.Path, Before: own[delta.Path].Before, After: delta.Before})
	}
	d.Marked = slices.Compact(slices.Sorted(slices.Values(append(d.Marked, found.Marked...))))
	d.Unmarked = slices.Compact(slices.Sorted(slices.Values(append(d.Unmarked, found.Unmarked...))))
	if err := d.Save(); err != nil {
		return found, err
	}
	// Write the files before recording the step. In the other order, a kill would leave a draft that silently
	// reverts the checkout's edits.
	if err := d.copy().Filters().Checkout(context.WithoutCancel(ctx), marked, d.Dir); err != nil {
		return found, err
	}
	if err := d.remove(renamed); err != nil {
		return found, err
	}
	return found, d.AddStep("", step)
}

func (d *Draft) remove(paths []artifact.Path) error {
	root, err := os.OpenRoot(d.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, path := range paths {
		err = errors.Join(err, root.Remove(filepath.FromSlash(string(path))))
	}
	return err
}
