package git

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Worktrees returns a view of the repository for its main working tree and for each linked
// one, also if that was moved or deleted. A view is good for refs, objects, and the files below
// its Dir and Root. Its Root is where the working tree was last known to be, or "".
func (r *Repo) Worktrees() ([]*Repo, error) {
	linked, err := os.ReadDir(filepath.Join(r.CommonDir, "worktrees"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	views := []*Repo{r.viewOf(r.CommonDir, r.CommonDir)}
	for _, entry := range linked {
		if !entry.IsDir() {
			continue
		}
		dir := filepath.Join(r.CommonDir, "worktrees", entry.Name())
		data, err := os.ReadFile(filepath.Join(dir, "gitdir"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		dotGit := filepath.FromSlash(line(data))
		if !filepath.IsAbs(dotGit) {
			dotGit = filepath.Join(dir, dotGit)
		}
		views = append(views, r.viewOf(dir, dotGit))
	}
	return views, nil
}

// viewOf returns the view for a git directory, given the path by which its working tree names it.
func (r *Repo) viewOf(dir, dotGit string) *Repo {
	if dir == r.Dir {
		return r
	}
	view := *r
	view.Dir, view.IndexFile, view.Root = dir, filepath.Join(dir, "index"), ""
	if filepath.Base(dotGit) == ".git" {
		view.Root = filepath.Dir(dotGit)
	}
	if target, err := filepath.EvalSymlinks(view.Root); view.Root != "" && err == nil {
		view.Root = target
	}
	return &view
}
