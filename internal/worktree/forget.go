package worktree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// ForgetExcept removes the memos of all tree states but the given ones.
func ForgetExcept(repo *git.Repo, keep map[artifact.Digest]bool) error {
	dir := memoDir(repo)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !keep[artifact.Digest(entry.Name())] && err == nil {
			err = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
