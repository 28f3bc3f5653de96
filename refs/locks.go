package refs

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// DeadTransaction describes a transaction whose process is gone.
//
// Deprecated: It is for neutron's own packages; see [Keeper].
type DeadTransaction struct {
	ID       TransactionID // empty if none was under way
	Artifact artifact.ID
	Started  time.Time
	Checkout artifact.CheckoutID
}

// lockGrace is how long a lock must be unchanged before its owner counts as dead.
// A live git holds one for milliseconds, and can outlive the neutron that
// started it.
const lockGrace = 2 * time.Second

// ClearLocks removes the git lock files that a dead transaction left, and
// returns their names. It leaves every lock that could be someone else's.
func (s Keeper) ClearLocks(dead DeadTransaction) ([]string, error) {
	stale, err := s.locksOf(dead)
	if err != nil || len(stale) == 0 {
		return nil, err
	}
	for _, lock := range stale {
		time.Sleep(min(time.Until(lock.Modified.Add(lockGrace)), lockGrace))
	}
	still, err := s.locksOf(dead)
	if err != nil {
		return nil, err
	}
	var cleared []string
	for name, lock := range still {
		if before, ok := stale[name]; !ok || !before.Modified.Equal(lock.Modified) {
			continue
		}
		if name == git.PackedRefs { // git writes the new file under this name, and refuses if it is there
			if err := os.Remove(strings.TrimSuffix(lock.File, ".lock") + ".new"); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return cleared, err
			}
		}
		if err := os.Remove(lock.File); err != nil {
			return cleared, err
		}
		cleared = append(cleared, lock.File)
	}
	slices.Sort(cleared)
	return cleared, nil
}

func (s *Store) locksOf(dead DeadTransaction) (map[git.RefName]git.RefLock, error) {
	// Git writes the new value into a lock, and each ledger commit names its
	// transaction. A lock that is still empty can be attributed only by its time.
	ours := func(lock git.RefLock) bool { return !lock.Modified.Before(dead.Started) }
	owners := map[git.RefName]func(git.RefLock) bool{}
	if dead.Checkout != "" { // no other checkout writes this one's log
		owners[auditRef(dead.Checkout, time.Now())] = func(git.RefLock) bool { return true }
	}
	if dead.ID != "" {
		for _, name := range []git.RefName{proposalRef(dead.Artifact), payloadRef(dead.Artifact), takenRef(dead.Artifact), git.PackedRefs} {
			owners[name] = ours
		}
		owners[ledgerRef] = func(lock git.RefLock) bool {
			if lock.Target == "" {
				return ours(lock)
			}
			commit, err := s.repo.ReadCommit(lock.Target)
			return err == nil && strings.HasSuffix(commit.Subject(), " in "+string(dead.ID))
		}
	}
	locks := map[git.RefName]git.RefLock{}
	for name, owned := range owners {
		lock, err := s.repo.LockOn(name)
		if err != nil {
			return nil, err
		}
		if lock != nil && owned(*lock) {
			locks[name] = *lock
		}
	}
	// Deleting a ref locks it first and packed-refs second.
	if locks[proposalRef(dead.Artifact)].File == "" && locks[takenRef(dead.Artifact)].File == "" {
		delete(locks, git.PackedRefs)
	}
	return locks, nil
}
