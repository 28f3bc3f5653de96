package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/worktree"
)

// Conflicts is the cause of a refusal by Replay: the paths that did not merge.
type Conflicts []artifact.Path

func (c Conflicts) Error() string { return safetext.List(c) }

// Replay applies deltas on top of the working tree, or of Head if the reader has no Tree. A file that has
// changed there too is merged, across a rename on either side. One conflict refuses the whole change.
func (r *Reader) Replay(ctx context.Context, deltas []git.Delta) ([]artifact.Change, error) {
	merges, err := r.merge(ctx, deltas, r.Repo.MergeFile)
	if err != nil {
		return nil, err
	}
	if conflicts := conflictsIn(merges); len(conflicts) > 0 {
		return nil, r.refuseConflicts(conflicts)
	}
	base, want := make(worktree.Entries, len(merges)), make(map[artifact.Path]wanted, len(merges))
	for _, m := range merges {
		base[m.path], want[m.path] = m.now, stored(m.result.Entry)
		if data := m.result.Data; data != nil {
			want[m.path] = wanted{mode: m.result.Mode, size: int64(len(data)), open: git.FromBytes(data)}
			r.Notes = append(r.Notes, fmt.Sprintf("%s: merged with %s other changes", m.path, r.whose()))
		}
		if m.note != "" && m.result.Entry != m.now {
			r.Notes = append(r.Notes, m.note)
		}
	}
	r.Message = strings.TrimSpace(r.Message)
	changes, err := r.changes(ctx, base, want)
	if err == nil && r.Tree == nil {
		err = r.checkRoomInHead(changes)
	}
	return changes, err
}

func (r *Reader) whose() string {
	if r.Tree == nil {
		return "the branch's"
	}
	return "the working tree's"
}

func (r *Reader) refuseConflicts(conflicts Conflicts) error {
	const hint = "redo it on top of the present files, then propose it again"
	if r.Tree == nil {
		return fault.New(fault.InvalidInput, "the change conflicts with commit %s in %w", r.Head.ID.Short(), conflicts).Next(hint)
	}
	for _, path := range conflicts {
		if err := r.Tree.CheckReadable(path); err != nil {
			return err
		}
	}
	return fault.New(fault.InvalidInput, "the change conflicts with the working tree in %w", conflicts).Next(hint)
}

// checkRoomInHead refuses a new file that would displace a directory of Head, or lie below one of its files.
func (r *Reader) checkRoomInHead(changes artifact.Changes) error {
	var blocked Conflicts
	for _, change := range changes {
		if change.Before.Exists() {
			continue
		}
		entry, err := r.Repo.Lookup(r.Head.Tree, string(change.Path))
		if err != nil {
			return err
		}
		inside, err := r.Repo.Files(entry.AsTree())
		if err != nil {
			return err
		}
		others := slices.Collect(change.Path.Parents())
		for _, file := range inside {
			others = append(others, change.Path+"/"+file.Path)
		}
		for _, other := range others {
			file, err := r.Repo.FileAt(r.Head.Tree, other)
			if err != nil {
				return err
			}
			if _, deleted := changes.Change(other); file.Exists() && !deleted { // Validate lets it change in no other way
				blocked = append(blocked, change.Path)
				break
			}
		}
	}
	if len(blocked) > 0 {
		return r.refuseConflicts(blocked)
	}
	return nil
}

// Conflicts returns the paths that Replay would find in conflict. It stores no result.
func (r *Reader) Conflicts(ctx context.Context, deltas []git.Delta) (Conflicts, error) {
	merges, err := r.merge(ctx, deltas, r.Repo.MergeFile)
	return conflictsIn(merges), err
}

// Marking is the outcome of a merge that goes on past its conflicts.
type Marking struct {
	// Deltas go from the tree's files to the results, which are stored. Some may change nothing.
	Deltas []git.Delta
	// Unsettled are the Deltas of the files in conflict, under each of their names.
	Unsettled []git.Delta
	Marked    []artifact.Path // the result has both versions, between markers
	Unmarked  []artifact.Path // the result is the change's own version
}

// ReplayMarking is Replay that marks conflicts, where it can, instead of refusing them.
func (r *Reader) ReplayMarking(ctx context.Context, deltas []git.Delta) (*Marking, error) {
	merges, err := r.merge(ctx, deltas, r.mergeMarking)
	if err != nil {
		return nil, err
	}
	unsettled := map[artifact.Path]bool{}
	for _, m := range merges {
		unsettled[m.file] = unsettled[m.file] || m.conflict
	}
	res, batch := &Marking{}, r.Repo.NewBatch()
	for _, m := range merges {
		if m.result.Data != nil {
			batch.Blob(m.result.Data)
		}
		if m.conflict && m.result.Data != nil {
			res.Marked = append(res.Marked, m.path)
		} else if m.conflict {
			m.result.Entry, res.Unmarked = m.theirs, append(res.Unmarked, m.path)
		}
		delta := git.Delta{Path: m.path, Before: m.now, After: m.result.Entry}
		if res.Deltas = append(res.Deltas, delta); unsettled[m.file] {
			res.Unsettled = append(res.Unsettled, delta)
		}
	}
	return res, r.Repo.StoreObjects(batch)
}

// mergeMarking also marks two texts that were added at one path, as git does: against an empty base.
func (r *Reader) mergeMarking(ctx context.Context, base, ours, theirs git.Entry) (git.Merged, error) {
	merged, conflict := r.Repo.MergeMarking(ctx, base, ours, theirs)
	if base.Exists() || !errors.Is(conflict, git.ErrConflict) {
		return merged, conflict
	}
	batch := r.Repo.NewBatch()
	empty := batch.Blob(nil)
	if err := r.Repo.StoreObjects(batch); err != nil {
		return git.Merged{}, err
	}
	if marked, err := r.Repo.MergeMarking(ctx, empty, ours, theirs); err != nil {
		return marked, err
	}
	return merged, conflict // they differ in mode, or one is empty
}

// fileMerge is the three-way merge whose result goes to one path.
type fileMerge struct {
	path               artifact.Path
	now                git.Entry // what is at the path
	base, ours, theirs git.Entry
	file               artifact.Path // the name in the base, which the merges of a renamed file share
	note               string        // on a rename that it follows

	conflict bool
	result   git.Merged
}

func conflictsIn(merges []*fileMerge) (conflicts Conflicts) {
	for _, m := range merges {
		if m.conflict {
			conflicts = append(conflicts, m.path)
		}
	}
	return conflicts
}

type mergeFunc func(ctx context.Context, base, ours, theirs git.Entry) (git.Merged, error)

// merge returns the merges that the deltas come to, in the order of their paths.
func (r *Reader) merge(ctx context.Context, deltas []git.Delta, mergeFile mergeFunc) ([]*fileMerge, error) {
	paths := make([]artifact.Path, len(deltas))
	for i, delta := range deltas {
		var err error
		if paths[i], err = artifact.ParsePath(string(delta.Path)); err != nil {
			return nil, err
		}
	}
	now, err := r.present(ctx, paths)
	if err != nil {
		return nil, err
	}
	byPath := make(map[artifact.Path]*fileMerge, len(deltas))
	for _, delta := range deltas {
		ours := now[delta.Path]
		byPath[delta.Path] = &fileMerge{path: delta.Path, file: delta.Path, now: ours, base: delta.Before, ours: ours, theirs: delta.After}
	}
	if err := r.followRenames(ctx, deltas, byPath); err != nil {
		return nil, err
	}
	merges := slices.SortedFunc(maps.Values(byPath), func(a, b *fileMerge) int { return cmp.Compare(a.path, b.path) })
	for _, m := range merges {
		if m.conflict {
			continue
		}
		m.result, err = mergeFile(ctx, m.base, m.ours, m.theirs)
		if m.conflict = errors.Is(err, git.ErrConflict); err != nil && !m.conflict {
			return nil, err
		}
	}
	return merges, nil
}

// present returns what is at the paths now, with the blobs stored.
func (r *Reader) present(ctx context.Context, paths []artifact.Path) (_ worktree.Entries, err error) {
	if r.Tree != nil {
		return r.Tree.Capture(ctx, paths)
	}
	entries := make(worktree.Entries, len(paths))
	for _, path := range paths {
		if entries[path], err = r.Repo.FileAt(r.Head.Tree, path); err != nil {
			return nil, err
		}
	}
	return entries, nil
}
