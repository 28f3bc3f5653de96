package draft

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/worktree/checkout"
)

// filesDir returns the directory for the slot's files. It has the checkout's own name, which some builds depend
// on. It is the same from run to run, so that agents and compilers find their caches.
func (d *Draft) filesDir() (string, error) {
	here, err := checkout.Ensure(d.repo)
	if err != nil {
		return "", err
	}
	home, err := draftsDir(d.repo)
	if err != nil {
		return "", err
	}
	return filepath.Join(home, here.ID.Short(), filepath.Base(d.slot), filepath.Base(d.repo.Root)), nil
}

// draftsDir chooses the directory of all drafts. It is not the cache directory,
// because a kept draft is someone's work.
func draftsDir(repo *git.Repo) (string, error) {
	candidates := []string{
		filepath.Join(repo.Getenv("XDG_STATE_HOME"), "neutron", "drafts"),
		filepath.Join(repo.Home(), ".local", "state", "neutron", "drafts"),
	}
	if chosen := repo.Config["neutron.draftdir"]; chosen != "" {
		candidates = []string{repo.ExpandHome(chosen)}
	}
	var problem error
	for _, dir := range candidates {
		if !filepath.IsAbs(dir) {
			problem = fmt.Errorf("%q is not an absolute path", dir)
		} else if dir = resolved(dir); isWithin(repo.Root, dir) || isWithin(repo.CommonDir, dir) {
			problem = fmt.Errorf("%q is inside the checkout", dir)
		} else if problem = os.MkdirAll(dir, 0o700); problem == nil {
			return dir, nil
		}
	}
	return "", fault.New(fault.InvalidInput, "there is no usable directory for drafts: %w", problem).
		Next("name a directory outside the checkout with 'git config neutron.draftDir PATH'")
}

// resolved follows the symlinks in as much of a path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil || filepath.Dir(path) == path {
		return target
	}
	return filepath.Join(resolved(filepath.Dir(path)), filepath.Base(path))
}

func isWithin(dir, path string) bool {
	inner, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(inner)
}

// isRealDir is false for a directory that a command has swapped for a symlink.
// Cleaning through that could empty the checkout itself.
func isRealDir(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && resolved(dir) == dir
}
