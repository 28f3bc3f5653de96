package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/sys/disk"
)

// The files that say how Git converts content, and which files it leaves out.
const (
	AttributesName = ".gitattributes"
	ignoreName     = ".gitignore"
)

// FiltersAfter returns the conversions that hold for the changed paths once the
// changes are made. If the attributes files for that are not on disk now, it
// lays them out in dir, which the caller removes.
func FiltersAfter(ctx context.Context, repo *git.Repo, changes []artifact.Change, dir string) (git.Filters, error) {
	var results []artifact.Path
	for _, change := range changes {
		if change.After.Exists() {
			results = append(results, change.Path)
		}
	}
	sparse, err := repo.SparseRules(ctx)
	if err != nil {
		return git.Filters{}, err
	}
	changed := changedRules(changes, AttributesName)
	for _, rule := range sparse { // "git hash-object" does not look in the index
		if parent, name := rule.Path.Split(); name == AttributesName && (parent == "" || slices.ContainsFunc(results, parent.Holds)) {
			changed[rule.Path] = rule.Entry
		}
	}
	if len(changed) == 0 {
		return repo.Filters(), nil
	}
	return repo.WithWorkTree(dir).Filters(), copyRuleFiles(repo, AttributesName, changed, results, dir)
}

// IgnoreAsAfter makes the tree cover the untracked files that will be unignored
// once the changes are made. It returns those that are ignored until then, and
// refuses if the changes would hide one of their own paths.
func (t *Tree) IgnoreAsAfter(ctx context.Context, changes []artifact.Change) (exposed []artifact.Path, err error) {
	var deleted []artifact.Path
	for _, change := range changes {
		if !change.After.Exists() {
			deleted = append(deleted, change.Path)
		}
	}
	return t.ignoreUnder(ctx, changedRules(changes, ignoreName), deleted)
}

func (t *Tree) ignoreUnder(ctx context.Context, changed Entries, deleted []artifact.Path) (exposed []artifact.Path, err error) {
	if len(changed) == 0 {
		return nil, nil
	}
	others, err := t.repo.UntrackedAndIgnored(ctx)
	if err != nil {
		return nil, err
	}
	ignored, err := t.ignoredUnder(ctx, changed, slices.Concat(others, deleted))
	if err != nil {
		return nil, err
	}
	if hidden := slices.IndexFunc(deleted, inSorted(ignored)); hidden >= 0 {
		return nil, refuse("without the edit to %s, Git ignores %s", ignoreName, deleted[hidden]).
			Next("take and apply the %s alone first", ignoreName)
	}
	visible := slices.DeleteFunc(others, inSorted(ignored))
	before := t.untracked
	t.untracked = visible
	return slices.DeleteFunc(slices.Clone(visible), inSorted(before)), nil
}

// unignoredBy returns the new files that are not ignored once the changes' own edits to the ignore rules are
// made. Existing ignored files are never exempted this way: one may be a secret, and the proposal would
// publish its content.
func (t *Tree) unignoredBy(ctx context.Context, changes []artifact.Change, added []artifact.Path) ([]artifact.Path, error) {
	changed := changedRules(changes, ignoreName)
	if len(changed) == 0 || len(added) == 0 {
		return nil, nil
	}
	ignored, err := t.ignoredUnder(ctx, changed, added)
	return slices.DeleteFunc(slices.Clone(added), inSorted(ignored)), err
}

// ignoredUnder returns those of paths that Git ignores once the rule files have
// their changed content.
func (t *Tree) ignoredUnder(ctx context.Context, changed Entries, paths []artifact.Path) ([]artifact.Path, error) {
	dir, err := os.MkdirTemp("", "neutron-ignores-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := copyRuleFiles(t.repo, ignoreName, changed, paths, dir); err != nil {
		return nil, err
	}
	return t.repo.WithWorkTree(dir).Ignored(ctx, paths)
}

func inSorted(sorted []artifact.Path) func(artifact.Path) bool {
	return func(path artifact.Path) bool {
		_, found := slices.BinarySearch(sorted, path)
		return found
	}
}

func changedRules(changes []artifact.Change, name string) Entries {
	changed := Entries{}
	for _, change := range changes {
		if _, base := change.Path.Split(); base == name {
			changed[change.Path] = git.EntryOf(change.After)
		}
	}
	return changed
}

// copyRuleFiles copies the rule files of one name that bear on paths into dir,
// each with its changed content if it has one.
func copyRuleFiles(repo *git.Repo, name artifact.Path, changed Entries, paths []artifact.Path, dir string) error {
	relevant := map[artifact.Path]bool{name: true}
	for _, path := range paths {
		for parent := range path.Parents() {
			relevant[parent+"/"+name] = true
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for path := range relevant {
		var text []byte
		var err error
		if content, isChanged := changed[path]; !isChanged {
			text, err = readIfRegular(disk.Place{Base: repo.Root, Path: string(path)})
		} else if content.Exists() && content.Mode != artifact.Symlink {
			text, err = repo.ReadBlob(content.ID, artifact.MaxFileBytes)
		}
		if file := filepath.Join(dir, string(path)); err == nil && len(text) > 0 {
			err = errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, text, 0o666))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readIfRegular(p disk.Place) ([]byte, error) {
	info, err := disk.OS{}.Lstat(p)
	if disk.IsAbsent(err) || err == nil && info.Mode()&fs.ModeType != 0 {
		return nil, nil
	}
	return disk.ReadFile(disk.OS{}, p)
}
