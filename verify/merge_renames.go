package verify

import (
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// smuggledByRename returns the paths into which a clean merge has carried an
// edit that was made under another name, where the policy asked less of it.
func (w *walk) smuggledByRename(policy *Policy, parents []artifact.ObjectID, merged []git.Delta) ([]artifact.Path, error) {
	commits := make([]git.Commit, len(parents))
	var err error
	for i, id := range parents {
		if commits[i], err = w.repo.ReadCommit(id); err != nil {
			return nil, err
		}
	}
	var targets []artifact.Path
	for _, delta := range merged {
		// Content that no parent has is a text merge. If a parent lacks the path
		// too, one side's text came from elsewhere.
		held, missing := false, false
		for _, commit := range commits {
			entry, err := w.repo.FileAt(commit.Tree, delta.Path)
			if err != nil {
				return nil, err
			}
			held, missing = held || entry == delta.After, missing || !entry.Exists()
		}
		if !held && missing && policy.Governs(delta.Path) {
			targets = append(targets, delta.Path)
		}
	}
	if len(targets) == 0 {
		return nil, nil
	}
	sources, err := w.editedAndMoved(parents)
	return slices.DeleteFunc(targets, func(target artifact.Path) bool {
		return len(sources) > 0 && !slices.ContainsFunc(sources, func(source artifact.Path) bool { return !policy.asksAsMuch(source, target) })
	}), err
}

// editedAndMoved returns the paths that one parent edits and another no longer has.
func (w *walk) editedAndMoved(parents []artifact.ObjectID) ([]artifact.Path, error) {
	var paths []artifact.Path
	for _, editor := range parents {
		for _, mover := range slices.DeleteFunc(slices.Clone(parents), func(id artifact.ObjectID) bool { return id == editor }) {
			fork, err := w.repo.ForkPoint(editor, mover)
			if err != nil {
				return nil, err
			}
			edits, err := w.repo.DiffCommits(fork, editor)
			if err != nil {
				return nil, err
			}
			moved, err := w.repo.ReadCommit(mover)
			if err != nil {
				return nil, err
			}
			for _, edit := range edits {
				if there, err := w.repo.FileAt(moved.Tree, edit.Path); err != nil {
					return nil, err
				} else if edit.Before.Exists() && edit.After.Exists() && !there.Exists() {
					paths = append(paths, edit.Path)
				}
			}
		}
	}
	return paths, nil
}

// asksAsMuch reports whether a verified change to one path has met all that a
// change to the other would need.
func (p *Policy) asksAsMuch(path, other artifact.Path) bool {
	met := p.Requirements([]artifact.Path{path})
	return p.Governs(path) && !slices.ContainsFunc(p.Requirements([]artifact.Path{other}), func(need Requirement) bool {
		return !slices.ContainsFunc(met, func(r Requirement) bool { return r.Source == need.Source })
	})
}
