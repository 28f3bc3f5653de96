package verify

import (
	"context"
	"errors"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

type mergeResult struct {
	entry git.Entry
	clean bool
}

// merge merges the change from before to after onto other content, and caches the result.
func (r *storeReader) merge(ctx context.Context, before, onto, after git.Entry) (merged git.Entry, clean bool, err error) {
	key := [3]git.Entry{before, onto, after}
	if known, found := r.merges[key]; found {
		return known.entry, known.clean, nil
	}
	result, err := r.merger.Merge(ctx, before, onto, after)
	if err != nil && !errors.Is(err, git.ErrConflict) {
		return git.Entry{}, false, err
	}
	r.merges[key] = mergeResult{result.Entry, err == nil}
	return result.Entry, err == nil, nil
}

// effect is the result of merging a receipt's change onto some content.
type effect int

const (
	applies   effect = iota // it would change the content
	contained               // the content already has the change
	conflicts
	noFile // it is an edit, and there is nothing to edit
)

func (r *storeReader) effectOn(ctx context.Context, entry git.Entry, l link) (effect, error) {
	merged, clean, err := r.merge(ctx, l.before(), entry, l.after())
	switch {
	case clean && merged == entry:
		return contained, err
	case clean:
		return applies, err
	case !entry.Exists():
		return noFile, err
	}
	return conflicts, err
}

// effectIn is effectOn for the file that l would change in a commit.
func (r *storeReader) effectIn(ctx context.Context, commit artifact.ObjectID, l link) (effect, error) {
	entry, err := r.fileOf(l, commit)
	if err != nil {
		return 0, err
	}
	return r.effectOn(ctx, entry, l)
}

// fileOf returns the file in a commit that l would change, which may have been renamed.
func (r *storeReader) fileOf(l link, commit artifact.ObjectID) (git.Entry, error) {
	entry, err := r.fileIn(commit, l.Path)
	if err != nil || entry.Exists() || !l.isEdit() {
		return entry, err
	}
	names, err := r.laterNames(l.Path)
	for n := 0; n < len(names) && !entry.Exists() && err == nil; n++ {
		entry, err = r.fileIn(commit, names[n].path)
	}
	return entry, err
}
