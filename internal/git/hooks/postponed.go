package hooks

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/worktree/checkout"
)

// An attestation names its commit, so it cannot exist when the pre-commit hook runs.
// 'neutron commit' therefore postpones the hook's check, and verifies the commit itself.
//
// The variable alone postpones nothing. Its random value and HEAD together name a file, which a
// live process must hold locked. So it counts only in that checkout, and only until HEAD moves.
const commitVariable = "NEUTRON_COMMIT"

func commitLock(repo *git.Repo, nonce string, head artifact.ObjectID) string {
	return filepath.Join(checkout.StateDir(repo), "commit-"+record.Sum([]byte(nonce+"\x00"+string(head))))
}

// PostponeCheck returns the environment in which the pre-commit hook leaves the commit after
// head to this process. That holds until release is called.
func PostponeCheck(repo *git.Repo, head artifact.ObjectID) (env []string, release func(), err error) {
	if err := os.MkdirAll(checkout.StateDir(repo), 0o777); err != nil {
		return nil, nil, err
	}
	nonce := record.Random()
	lock := flock.New(commitLock(repo, nonce, head))
	if err := lock.Lock(); err != nil {
		return nil, nil, err
	}
	return []string{commitVariable + "=" + nonce}, func() {
		_ = lock.Close()
		os.Remove(lock.Path())
	}, nil
}

// CheckIsPostponed reports whether this process was started, through git, by one that has
// called PostponeCheck for head.
func CheckIsPostponed(repo *git.Repo, head artifact.ObjectID) (bool, error) {
	nonce := repo.Getenv(commitVariable)
	if nonce == "" {
		return false, nil
	}
	probe := flock.New(commitLock(repo, nonce, head), flock.SetFlag(os.O_RDONLY))
	defer func() { _ = probe.Close() }()
	free, err := probe.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free && err == nil, err
}
