package intake

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/worktree"
)

// followRenames rearranges the merges of the files that one side has renamed and the other has changed.
// "Ours" is the tree that is merged onto, and "theirs" the deltas. If every file is as the deltas expect, it
// runs no git.
func (r *Reader) followRenames(ctx context.Context, deltas []git.Delta, merges map[artifact.Path]*fileMerge) (err error) {
	var changed, missing []git.Delta
	for _, delta := range deltas {
		if now := merges[delta.Path].now; git.CanBeRenamed(delta.Before) && now != delta.Before {
			if changed = append(changed, delta); !now.Exists() {
				missing = append(missing, delta)
			}
		}
	}
	var theirs git.Renames
	if slices.ContainsFunc(changed, func(delta git.Delta) bool { return !delta.After.Exists() }) {
		if theirs, err = r.Repo.FindRenames(ctx, deltas); err != nil {
			return err
		}
	}
	ours, err := r.findNewNames(ctx, missing)
	if err != nil {
		return err
	}
	renamed, err := r.present(ctx, slices.Sorted(maps.Values(ours)))
	if err != nil {
		return err
	}
	for _, delta := range changed {
		old, ourName, theirName := merges[delta.Path], ours[delta.Path], theirs[delta.Path]
		if both := merges[ourName]; both != nil {
			// The deltas have their own use for that name. It is the same file only if they move it there too.
			if theirName == ourName {
				both.base, both.file = old.base, old.file
				continue
			}
			ourName = ""
		}
		if ourName != "" {
			moved := *old
			moved.path, moved.now, moved.ours = ourName, renamed[ourName], renamed[ourName]
			moved.note = fmt.Sprintf("%s: renamed to %s meanwhile, so the change goes there", old.path, ourName)
			moved.conflict = theirName != "" // each side gave it another name
			old.keepDeleted()
			merges[ourName], old = &moved, &moved
		}
		if added := merges[theirName]; added != nil && !added.now.Exists() {
			added.base, added.ours, added.file = old.base, old.ours, old.file
			added.note = fmt.Sprintf("%s: has the edits made meanwhile to %s, which the change renames", theirName, old.path)
			added.conflict = !old.ours.Exists() // we deleted it
			old.keepDeleted()
		}
	}
	return r.noteLeftBehind(deltas, ours, merges)
}

// noteLeftBehind warns of new files in a directory whose files were all moved away. They stay where the
// deltas put them, since only their author knows where they belong.
func (r *Reader) noteLeftBehind(deltas []git.Delta, renames git.Renames, merges map[artifact.Path]*fileMerge) error {
	movedTo := git.Renames{}
	for _, path := range slices.Sorted(maps.Keys(renames)) {
		from, _ := path.Split()
		if to, _ := renames[path].Split(); from != "" && to != "" {
			movedTo[from] = to
		}
	}
	for _, delta := range deltas {
		dir, _ := delta.Path.Split()
		if delta.Before.Exists() || movedTo[dir] == "" {
			continue
		}
		entry, err := r.Repo.Lookup(r.Head.Tree, string(dir))
		if err != nil {
			return err
		}
		if r.Tree == nil && !entry.Exists() || r.Tree != nil && !r.Tree.Knows(dir) {
			merges[delta.Path].note = fmt.Sprintf("%s: stays there, although %s seems to be %s now", delta.Path, dir, movedTo[dir])
		}
	}
	return nil
}

// keepDeleted makes the result no file, since the content is merged under another name.
func (m *fileMerge) keepDeleted() { m.base, m.theirs = m.ours, git.Entry{} }

// findNewNames returns the names that missing files have now. A proposal does not say which commit it was
// made on, so the last commit that had the file stands in for that: only what was added since can be the
// file. One that was never committed is not followed.
func (r *Reader) findNewNames(ctx context.Context, missing []git.Delta) (git.Renames, error) {
	if len(missing) == 0 {
		return nil, nil
	}
	now, err := r.readNow(ctx)
	if err != nil {
		return nil, err
	}
	pending, found := worktree.Entries{}, git.Renames{}
	for _, delta := range missing {
		pending[delta.Path] = delta.Before
	}
	taken := map[artifact.Path]bool{}
	for _, delta := range missing {
		if !pending[delta.Path].Exists() {
			continue
		}
		last, err := r.Repo.LastCommitWith(ctx, now.head, delta.Path)
		if err != nil {
			return nil, err
		} else if last.ID == "" {
			continue
		}
		renames, sought, err := now.renamesSince(ctx, last, pending)
		if err != nil {
			return nil, err
		}
		for _, path := range sought { // a directory that was moved is settled in one pass
			if name := renames[path]; name != "" && !taken[name] {
				found[path], taken[name] = name, true
			}
			delete(pending, path)
		}
	}
	return found, nil
}

// presentFiles is all that a reader merges onto: a commit, and how the working tree differs from it.
type presentFiles struct {
	repo  *git.Repo
	head  git.Commit
	tree  *worktree.Tree // nil if there is only the commit
	dirty worktree.Entries
}

func (r *Reader) readNow(ctx context.Context) (now *presentFiles, err error) {
	now = &presentFiles{repo: r.Repo, head: r.Head}
	if r.Tree == nil {
		return now, nil
	}
	if now.head.ID == "" {
		if now.head, err = r.Repo.Head(); err != nil {
			return nil, err
		}
	}
	// The reader's own tree may know only the declared paths.
	if now.tree, err = worktree.Open(ctx, r.Repo, artifact.BindTree); err != nil {
		return nil, err
	}
	if err := now.tree.Assume(ctx, r.Tree.Assumed()); err != nil {
		return nil, err
	}
	state, err := now.tree.State(ctx, nil)
	if err != nil {
		return nil, err
	}
	now.dirty, err = now.tree.Dirty(ctx, state, now.head)
	return now, err
}

// renamesSince returns the renames since a commit, and the wanted files that the commit has. Those are
// compared by the content that is given for them.
func (now *presentFiles) renamesSince(ctx context.Context, then git.Commit, wanted worktree.Entries) (_ git.Renames, sought []artifact.Path, err error) {
	deltas, err := now.repo.DiffTrees(then.Tree, now.head.Tree)
	if err != nil {
		return nil, nil, err
	}
	deltas = slices.DeleteFunc(deltas, func(delta git.Delta) bool { _, dirty := now.dirty[delta.Path]; return dirty })
	var added []artifact.Path
	for _, path := range slices.Sorted(maps.Keys(now.dirty)) {
		before, err := now.repo.FileAt(then.Tree, path)
		switch {
		case err != nil:
			return nil, nil, err
		case !now.dirty[path].Exists():
			deltas = append(deltas, git.Delta{Path: path, Before: before})
		case !before.Exists() && git.CanBeRenamed(now.dirty[path]):
			added = append(added, path)
		}
	}
	var contents []git.Entry
	for i, delta := range deltas {
		if content := wanted[delta.Path]; content.Exists() && delta.Before.Exists() {
			deltas[i].Before, sought, contents = content, append(sought, delta.Path), append(contents, content)
		}
	}
	candidates, err := now.captureLike(ctx, added, contents)
	if err != nil {
		return nil, nil, err
	}
	for path, entry := range candidates {
		deltas = append(deltas, git.Delta{Path: path, After: entry})
	}
	renames, err := now.repo.FindRenames(ctx, deltas)
	return renames, sought, err
}

// captureLike stores those of the uncommitted files that, by their size, could be one of the contents.
func (now *presentFiles) captureLike(ctx context.Context, paths []artifact.Path, contents []git.Entry) (worktree.Entries, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	sizes := make(map[artifact.ObjectID]int64, len(contents))
	for _, content := range contents {
		var err error
		if sizes[content.ID], err = now.repo.BlobSize(content.ID); err != nil {
			return nil, err
		}
	}
	// Files with half in common differ by a factor of two at most. The rest is room for line ends.
	const factor = 3
	ordered := slices.Sorted(maps.Values(sizes))
	isLike := func(path artifact.Path) bool {
		_, assumed := artifact.Changes(now.tree.Assumed()).Change(path)
		_, same := sizes[now.dirty[path].ID]
		size := now.tree.Size(path)
		next, _ := slices.BinarySearch(ordered, size/factor)
		return assumed || same || next < len(ordered) && ordered[next] <= size*factor && size <= artifact.MaxFileBytes
	}
	return now.tree.Capture(ctx, slices.DeleteFunc(paths, func(path artifact.Path) bool { return !isLike(path) }))
}
