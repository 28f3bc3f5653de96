package proposal

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// Redirect says that the change to one file is now made to another, which is much like it.
type Redirect struct {
	From artifact.Path `json:"from"`
	To   artifact.Path `json:"to"`
}

// AlignRenames restates the changes of two versions so that they can be compared path by path, although
// a refresh has followed renames between them:
//
//   - A change that went to the file's new name gets that name in then, and is listed as a redirect. Rules
//     go by path, so a reviewer has to be told.
//   - A rename that both versions make, from different content, becomes in each an edit of the new name.
//
// If git cannot tell, it returns the changes as they are, and the comparison is only longer.
func (s Set) AlignRenames(ctx context.Context, then, now artifact.Changes) (_, _ artifact.Changes, redirects []Redirect) {
	var bases, own []git.Delta
	deletesOther := false
	for _, old := range then {
		if current, found := now.Change(old.Path); !found {
			bases = append(bases, git.Delta{Path: old.Path, Before: git.EntryOf(old.Before)})
		} else if !old.After.Exists() && !current.After.Exists() && old.Before != current.Before {
			deletesOther = true
		}
		own = append(own, git.Delta{Path: old.Path, Before: git.EntryOf(old.Before), After: git.EntryOf(old.After)})
	}
	for _, current := range now {
		if _, found := then.Change(current.Path); !found {
			bases = append(bases, git.Delta{Path: current.Path, After: git.EntryOf(current.Before)})
		}
	}
	followed, err := s.repo().FindRenames(ctx, bases)
	var renamed git.Renames
	if err == nil && deletesOther {
		renamed, err = s.repo().FindRenames(ctx, own)
	}
	if err != nil {
		return then, now, nil
	}
	maps.DeleteFunc(renamed, func(from, to artifact.Path) bool {
		was, _ := then.Change(from)
		deletion, deletes := now.Change(from)
		addition, adds := now.Change(to)
		return !deletes || !adds || deletion.After.Exists() || addition.Before.Exists() || deletion.Before == was.Before
	})
	then, now = asEdits(then, renamed), asEdits(now, renamed)
	for i, old := range then {
		if to := followed[old.Path]; to != "" {
			then[i].Path, redirects = to, append(redirects, Redirect{old.Path, to})
		}
	}
	slices.SortFunc(then, func(a, b artifact.Change) int { return cmp.Compare(a.Path, b.Path) })
	return then, now, redirects
}

// asEdits returns a copy of changes in which each rename is one change, at the new name.
func asEdits(changes artifact.Changes, renames git.Renames) artifact.Changes {
	befores := make(map[artifact.Path]artifact.Content, len(renames))
	for from, to := range renames {
		deletion, _ := changes.Change(from)
		befores[to] = deletion.Before
	}
	var edits artifact.Changes
	for _, change := range changes {
		if before, isNewName := befores[change.Path]; isNewName {
			change.Before = before
		}
		if renames[change.Path] == "" {
			edits = append(edits, change)
		}
	}
	return edits
}
