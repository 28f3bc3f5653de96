package proposal

import (
	"context"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/proposal/facts"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// ViewedFiles returns the files of a that a person has marked as viewed. Until they
// mark one in a itself, their marks on an earlier version count where the change is the same.
func (s Set) ViewedFiles(ctx context.Context, by verify.Principal, a *refs.Artifact) []artifact.Path {
	known := facts.Of(s.repo())
	if paths, marked := known.Viewed(a.ID, by); marked {
		return paths
	}
	for _, id := range s.EarlierVersions(a) {
		paths, marked := known.Viewed(id, by)
		if !marked {
			continue
		}
		earlier := s.Get(id).Artifact
		if earlier == nil {
			return nil
		}
		since := s.Compare(ctx, earlier, a)
		return slices.DeleteFunc(paths, func(path artifact.Path) bool {
			then, _ := earlier.Change(path)
			now, found := a.Change(path)
			return !found || then != now && !slices.Contains(since.Moved, path)
		})
	}
	return nil
}
