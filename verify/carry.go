package verify

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// maxCarryAttempts bounds the three-way merges tried for one change.
const maxCarryAttempts = 200

// carry looks for a run of receipts whose change, merged onto the delta's
// before, gives its after, directly or through further receipts. Short runs and
// those made closest to the commit's time are tried first.
func (r *ledger) carry(ctx context.Context, delta git.Delta, from graph, when time.Time, usable vetter) ([]link, error) {
	var runs [][]link
	for _, links := range from {
		for _, l := range links {
			if l.Before.Exists() && delta.Before.Exists() && delta.After.Exists() {
				runs = append(runs, []link{l})
			}
		}
	}
	slices.SortFunc(runs, func(a, b []link) int {
		return cmp.Or(cmp.Compare(a[0].Time.Sub(when).Abs(), b[0].Time.Sub(when).Abs()), cmp.Compare(a[0].ID, b[0].ID))
	})
	runs = runs[:min(len(runs), maxCarryAttempts/4)]
	var reason error
	for n := 0; n < len(runs) && n < maxCarryAttempts; n++ {
		run := runs[n]
		for _, next := range from[git.EntryOf(run[len(run)-1].After)] {
			if !slices.ContainsFunc(run, func(l link) bool { return l.ID == next.ID }) {
				runs = append(runs, append(slices.Clone(run), next))
			}
		}
		if git.EntryOf(run[0].Before) == delta.Before {
			continue // that would be an exact chain
		}
		merged, err := r.merge(ctx, delta.Before, run)
		if err == nil && merged != delta.Before {
			rest := from.shortest(merged, delta.After, nil)
			chain := slices.Concat(run, rest)
			if merged != delta.After && rest == nil || repeats(chain) {
				continue
			}
			if _, err = vetAll(chain, usable); err == nil {
				return chain, nil
			}
		}
		if err := ignoreUnusable(err); err != nil {
			return nil, err
		}
		if err != nil && err.Error() != "" {
			reason = cmp.Or(reason, err)
		}
	}
	return nil, cmp.Or(reason, error(unusable{}))
}

func repeats(chain []link) bool {
	seen := map[artifact.ID]bool{}
	for _, l := range chain {
		if seen[l.ID] {
			return true
		}
		seen[l.ID] = true
	}
	return false
}

// merge makes the net change of a run of links on top of other content.
func (r *ledger) merge(ctx context.Context, onto git.Entry, run []link) (git.Entry, error) {
	before, after := run[0].Before, run[len(run)-1].After
	key := [3]git.Entry{git.EntryOf(before), onto, git.EntryOf(after)}
	if known, ok := r.merges[key]; ok {
		return known.entry, known.err
	}
	merged, err := r.repo.MergeFile(ctx, key[0], key[1], key[2])
	switch {
	case errors.Is(err, git.ErrConflict):
		err = unusable{}
	case errors.Is(err, git.ErrBadObject):
		err = unusable{"it may carry " + run[0].ID.Short() + ", whose content is not in this clone"}
	}
	r.merges[key] = mergeResult{merged.Entry, err}
	return merged.Entry, err
}

type mergeResult struct {
	entry git.Entry
	err   error
}

// contains reports whether making l's change on some content would add nothing.
func (r *ledger) contains(ctx context.Context, entry git.Entry, l link) (bool, error) {
	merged, err := r.merge(ctx, entry, []link{l})
	return err == nil && merged == entry, ignoreUnusable(err)
}
