package verify

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/parallel"
	"github.com/neutron/neutron/refs"
)

// readAhead does on every processor the costly work that judging the commits is
// likely to need: it reads receipts, checks their signatures and digests, and
// recomputes merges.
//
// It decides nothing. Its workers change no shared state, and their results only
// fill memos that the walk would fill with the same values. So it can guess, and
// give up at an error: if that matters, the walk meets it again in its turn.
func (w *walk) readAhead(ctx context.Context, commits []git.Commit) {
	var merges, others []git.Commit
	for _, commit := range commits {
		if len(commit.Parents) > 1 {
			merges = append(merges, commit)
		} else {
			others = append(others, commit)
		}
	}
	w.loadAhead(ctx, w.likelyArtifacts(ctx, others))
	w.remergeAhead(ctx, merges)
}

// demand is what a range does to one path.
type demand struct {
	path    artifact.Path
	changes int
	since   time.Time // the date of the first
}

// likelyArtifacts guesses whose receipts explain some commits: for each path the
// newest, one for each change, and any more that came after the first change.
func (w *walk) likelyArtifacts(ctx context.Context, commits []git.Commit) []artifact.ID {
	var demands []*demand
	byPath := map[artifact.Path]*demand{}
	for _, commit := range commits {
		for _, delta := range w.changes[commit.ID] {
			d := byPath[delta.Path]
			if d == nil {
				d = &demand{path: delta.Path, since: commit.Time}
				if byPath[delta.Path] = d; w.initial.Governs(delta.Path) {
					demands = append(demands, d)
				}
			}
			d.changes++
		}
	}
	type found struct {
		index   *refs.PathIndex
		entries []refs.IndexEntry
	}
	task := w.repo.Progress.Start("Finding receipts", len(demands))
	defer task.Done()
	finds, err := parallel.Map(ctx, demands, func(d *demand) (found, error) {
		defer task.Step()
		f := found{index: w.ledger.snap.PathIndex(d.path)}
		for n := 0; ; n++ {
			entry, more, err := f.index.At(n)
			if !more || n >= d.changes && entry.Time.Before(d.since) {
				return f, err
			}
			f.entries = append(f.entries, entry)
		}
	})
	if err != nil {
		return nil
	}
	times := map[artifact.ID]time.Time{}
	for i, f := range finds {
		w.ledger.trails[demands[i].path] = w.ledger.newTrail(demands[i].path, f.index)
		for _, entry := range f.entries {
			times[entry.Artifact] = entry.Time
		}
	}
	// Git packs each version of a file beside the next.
	return slices.SortedFunc(maps.Keys(times), func(a, b artifact.ID) int { return cmp.Or(times[a].Compare(times[b]), cmp.Compare(a, b)) })
}

func (w *walk) loadAhead(ctx context.Context, ids []artifact.ID) {
	type loaded struct {
		*applied
		confirmed []artifact.Content
	}
	task := w.repo.Progress.Start("Checking receipts", len(ids))
	defer task.Done()
	all, _ := parallel.Map(ctx, ids, func(id artifact.ID) (l loaded, err error) {
		defer task.Step()
		if l.applied, err = loadApplied(w.ledger.snap, id); err != nil {
			return l, err
		}
		for _, change := range l.Changes {
			if !w.produces(change) {
				continue
			}
			if same, err := isStored(w.repo, change.After); err != nil {
				return l, err
			} else if same {
				l.confirmed = append(l.confirmed, change.After)
			}
		}
		return l, nil
	})
	for i, l := range all {
		w.ledger.loaded[ids[i]] = l.applied
		for _, content := range l.confirmed {
			w.ledger.confirmed[content] = true
		}
	}
}

func (w *walk) remergeAhead(ctx context.Context, merges []git.Commit) {
	task := w.repo.Progress.Start("Recomputing merges", len(merges))
	defer task.Done()
	autos, _ := parallel.Map(ctx, merges, func(merge git.Commit) (*git.Remerge, error) {
		defer task.Step()
		return w.remerge(ctx, merge)
	})
	for i, auto := range autos {
		w.remerged[merges[i].ID] = auto
	}
}
