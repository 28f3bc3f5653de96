package worktree

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
)

// StagingPrefix starts the name of the directory in which a transaction stages
// files when the git directory is on another file system.
const StagingPrefix = ".neutron-staging-"

func refuse(format string, args ...any) *fault.Error {
	return fault.New(fault.ContainmentFailed, format, args...)
}

// CheckNotInSubmodule refuses a path that is a submodule, or lies in a submodule or nested repository.
func (t *Tree) CheckNotInSubmodule(path artifact.Path) error {
	if t.Tracked(path).Mode == artifact.Submodule {
		return refuse("%s is a submodule, which apply cannot move", path).Next("leave the submodule out of the change")
	}
	for parent := range path.Parents() {
		switch {
		case t.Tracked(parent).Mode == artifact.Submodule:
			return refuse("%s is inside the submodule %s", path, parent).Next("propose the change from inside %s", parent)
		case t.isRealDir(parent) && t.isRepository(parent):
			return refuse("%s is inside the nested repository %s", path, parent).Next("propose the change from inside %s", parent)
		}
	}
	return nil
}

// CheckReadable refuses a path that lies in another repository, or below a symlink or a file.
func (t *Tree) CheckReadable(path artifact.Path) error {
	return cmp.Or(t.CheckNotInSubmodule(path), t.checkParents(artifact.Change{Path: path}, nil))
}

// CheckContainment refuses changes that could not be written to exactly their declared
// paths in this working tree.
func (t *Tree) CheckContainment(ctx context.Context, changes artifact.Changes) error {
	if len(t.assumed) > 0 {
		// The files on disk have to make room for the net change.
		changes = Compose(t.assumed, changes)
		if err := changes.Validate(); fault.Is(err, fault.ContainmentFailed) {
			return err
		}
	}
	deleted := map[artifact.Path]bool{}
	var untracked, added []artifact.Path
	for _, change := range changes {
		deleted[change.Path] = !change.After.Exists()
		if !t.Tracked(change.Path).Exists() {
			untracked = append(untracked, change.Path)
		}
		if !change.Before.Exists() {
			added = append(added, change.Path)
		}
	}
	for _, change := range changes {
		if err := t.CheckNotInSubmodule(change.Path); err != nil {
			return err
		}
		if err := t.checkParents(change, deleted); err != nil {
			return err
		}
		if err := t.checkTarget(change, deleted); err != nil {
			return err
		}
	}
	unignored, err := t.unignoredBy(ctx, changes, added)
	if err != nil {
		return err
	}
	if err := t.RefuseIgnored(ctx, slices.DeleteFunc(untracked, inSorted(unignored))); err != nil {
		return err
	}
	return t.checkCollisions(added, deleted)
}

// Displaced returns the undeclared index entries that staging the results would
// remove, because one needs a directory where the other is a file.
func (t *Tree) Displaced(changes []artifact.Change) []artifact.Path {
	declared, files, dirs := map[artifact.Path]bool{}, map[artifact.Path]bool{}, map[artifact.Path]bool{}
	for _, change := range changes {
		if declared[change.Path] = true; change.After.Exists() && !t.Tracked(change.Path).Exists() {
			files[change.Path] = true
			for parent := range change.Path.Parents() {
				dirs[parent] = true
			}
		}
	}
	var displaced []artifact.Path
	for i := 0; i < len(t.index) && len(files) > 0; i++ {
		path := t.index[i].Path
		clashes := dirs[path]
		for parent := range path.Parents() {
			clashes = clashes || files[parent]
		}
		if clashes && !declared[path] {
			displaced = append(displaced, path)
		}
	}
	return displaced
}

// RefuseIgnored refuses if an ignore rule matches one of the paths.
func (t *Tree) RefuseIgnored(ctx context.Context, paths []artifact.Path) error {
	ignored, err := t.repo.Ignored(ctx, paths)
	if len(ignored) > 0 {
		return refuse("Git ignores %s, so no commit would record the change", safetext.List(ignored)).
			Next("leave ignored files out, or change the ignore rules first")
	}
	return err
}

func (t *Tree) checkParents(change artifact.Change, deleted map[artifact.Path]bool) error {
	for parent := range change.Path.Parents() {
		if t.isRealDir(parent) {
			continue
		}
		info, err := t.find(parent)
		switch {
		case err != nil || info == nil:
			return err
		case deleted[parent] && !change.Before.Exists(): // it goes first, and a directory takes its place
			return nil
		case info.Mode().Type() == fs.ModeSymlink:
			target, _ := os.Readlink(t.abs(parent))
			return refuse("%s lies below %s, a symlink to %s", change.Path, parent, artifact.Path(target)).
				Next("name the file by its real path")
		default:
			return refuse("%s lies below %s, which is not a directory", change.Path, parent).
				Next("delete %s in the same change, or choose another path", parent)
		}
	}
	return nil
}

func (t *Tree) checkTarget(change artifact.Change, deleted map[artifact.Path]bool) error {
	info, err := t.find(change.Path)
	switch {
	case err != nil:
		return err
	case strings.HasPrefix(change.Path.Folded(), StagingPrefix):
		return refuse("the name %s is reserved for neutron's own use", change.Path).Next("choose another name")
	case info == nil && t.Tracked(change.Path).SkipWorktree:
		return refuse("%s is outside the sparse checkout", change.Path).Next("bring it in with 'git sparse-checkout add'")
	case info == nil || isFileOrLink(info):
		return nil
	case !info.IsDir():
		return refuse("%s is a special file", change.Path).Next("remove it, or choose another path")
	case !change.After.Exists():
		return nil // the check of the before-content reports this
	}
	return filepath.WalkDir(t.abs(change.Path), func(name string, entry fs.DirEntry, err error) error {
		inner := change.Path + artifact.Path(filepath.ToSlash(strings.TrimPrefix(name, t.abs(change.Path))))
		if err != nil || deleted[inner] || entry.IsDir() && t.Tracked(inner).Mode != artifact.Submodule {
			return err
		}
		return refuse("%s is a directory, and the change does not delete %s in it", change.Path, inner).
			Next("delete that file too, or move it away")
	})
}

// checkCollisions refuses a new file that some file system would confuse with a
// file or directory that stays.
func (t *Tree) checkCollisions(added []artifact.Path, deleted map[artifact.Path]bool) error {
	if len(added) == 0 {
		return nil
	}
	newFiles, newDirs := map[string]artifact.Path{}, map[string]artifact.Path{}
	for _, path := range added {
		newFiles[path.Folded()] = path
		for parent := range path.Parents() {
			newDirs[parent.Folded()] = path
		}
	}
	existing := slices.Clone(t.untracked)
	for _, entry := range t.index {
		existing = append(existing, entry.Path)
	}
	for _, path := range existing {
		key := artifact.Path(path.Folded())
		rival := cmp.Or(newFiles[string(key)], newDirs[string(key)])
		for parent := range key.Parents() {
			rival = cmp.Or(rival, newFiles[string(parent)])
		}
		if rival == "" || rival == path || deleted[path] {
			continue
		}
		if info, _ := t.find(path); info != nil && !info.IsDir() || info == nil && t.Tracked(path).SkipWorktree {
			return refuse("%s would collide with %s where case or Unicode form is ignored", rival, path).
				Next("choose another name, or delete %s in the same change", path)
		}
	}
	return nil
}
