package draft

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/neutron/neutron/internal/checkout"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
)

// place returns where the slot's files go. The copy has the checkout's own
// name, which some builds depend on, and the same path from run to run, by which
// agents and compilers find their caches.
func (d *Draft) place() (string, error) {
	here, err := checkout.Ensure(d.repo)
	if err != nil {
		return "", err
	}
	home, err := homeOf(d.repo)
	if err != nil {
		return "", err
	}
	return filepath.Join(home, here.ID.Short(), filepath.Base(d.slot), filepath.Base(d.repo.Root)), nil
}

// homeOf chooses the directory of all drafts. It is not the cache directory,
// because a kept draft is someone's work.
func homeOf(repo *git.Repo) (string, error) {
	home := repo.Getenv("HOME")
	if home == "" {
		home, _ = os.UserHomeDir()
	}
	candidates := []string{
		filepath.Join(repo.Getenv("XDG_STATE_HOME"), "neutron", "drafts"),
		filepath.Join(home, ".local", "state", "neutron", "drafts"),
	}
	if chosen := repo.Config["neutron.draftdir"]; strings.HasPrefix(chosen, "~/") {
		candidates = []string{filepath.Join(home, chosen[2:])}
	} else if chosen != "" {
		candidates = []string{chosen}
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
	return "", fault.New(fault.InvalidInput, "there is no place for drafts: %w", problem).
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

// removeAll also removes read-only directories, such as Go's module cache.
func removeAll(dir string) error {
	if resolved(filepath.Dir(dir)) != filepath.Dir(dir) {
		return fmt.Errorf("%q lies behind a symlink, which has to go first", dir)
	}
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
