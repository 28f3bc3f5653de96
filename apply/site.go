package apply

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/internal/sys/disk/durable"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
)

// site is a checkout whose lock we hold.
type site struct {
	system
	store    *refs.Store
	repo     *git.Repo
	state    disk.Place // the checkout's state directory
	lock     *flock.Flock
	checkout checkout.Checkout
	keeper   refs.Keeper
	ledger   *refs.Ledger
}

// entry says why and how to take the lock.
type entry struct {
	wait        time.Duration
	artifact    artifact.ID
	readOnly    bool
	recovering  bool
	newCheckout bool
}

func (sys system) siteOf(store *refs.Store) *site {
	repo := store.Git()
	dir := checkout.StateDir(repo)
	return &site{
		system: sys, store: store, keeper: refs.KeeperOf(repo), repo: repo,
		state: disk.Place{Base: dir, Path: "."}, lock: flock.New(filepath.Join(dir, "lock")),
	}
}

func (sys system) enter(ctx context.Context, store *refs.Store, e entry) (*site, error) {
	if err := store.Git().NeedWorkTree(); err != nil {
		return nil, err
	}
	s := sys.siteOf(store)
	if !e.readOnly {
		if err := durable.MkdirAll(s.state.Base); err != nil {
			return nil, err
		}
	}
	err := s.takeLock(ctx, e)
	if err == nil && !e.recovering {
		err = s.refuseUnfinished()
	}
	if err == nil {
		err = s.identify(e)
	}
	if err != nil {
		s.leave()
		return nil, err
	}
	return s, nil
}

func (s *site) leave() { _ = s.lock.Unlock() }

func (s *site) takeLock(ctx context.Context, e entry) error {
	locked, err := s.lock.TryLock()
	if e.readOnly && errors.Is(err, fs.ErrNotExist) {
		return nil // no transaction has ever run here
	}
	if err == nil && !locked && e.wait > 0 {
		patience, cancel := context.WithTimeout(ctx, e.wait)
		defer cancel()
		if locked, err = s.lock.TryLockContext(patience, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
			err = ctx.Err()
		}
	}
	if err != nil || locked {
		return err
	}
	if j, _ := s.readJournal(); j != nil && j.operation == opApply && j.artifact == e.artifact {
		return fault.New(fault.ApprovalClaimed, "another process is applying %s right now", e.artifact.Short()).
			Next("see how it ends with 'neutron status %s'", e.artifact.Short())
	}
	return fault.New(fault.TransactionConflict, "another neutron process holds this checkout's lock").
		Next("try again in a moment, or add '--wait 30s'")
}

func (s *site) refuseUnfinished() error {
	j, err := s.readJournal()
	switch {
	case fault.Is(err, fault.StoreCorrupt):
		return fault.New(fault.UnknownMutationState, "an earlier transaction did not finish, and %s", err.Error()).Next("run 'neutron recover'")
	case j != nil:
		return fault.New(fault.UnknownMutationState, "transaction %s of %s did not finish, so its paths may be half written", j.transaction, j.artifact.Short()).
			Next("run 'neutron recover'")
	}
	return err
}

func (s *site) identify(e entry) (err error) {
	switch {
	case e.newCheckout:
		s.checkout = checkout.New(s.repo)
		err = disk.WriteFile(s.files, s.state.Join(checkout.FileName), s.checkout.Encode())
	case e.readOnly:
		s.checkout, err = checkout.Load(s.repo)
	default:
		s.checkout, err = checkout.Ensure(s.repo)
	}
	s.ledger = s.keeper.Ledger(s.checkout.Anchor)
	return err
}

// snapshot reads the store, and refuses a ledger that has lost records.
func (s *site) snapshot() (*refs.Snapshot, error) {
	snap, err := s.store.Snapshot()
	if err != nil {
		return nil, err
	}
	return snap, s.ledger.Follow(snap)
}

// saveAnchor makes the checkout remember how far the ledger has come.
func (s *site) saveAnchor() error {
	if s.checkout.Anchor == s.ledger.Anchor {
		return nil
	}
	moved := s.checkout
	moved.Anchor = s.ledger.Anchor
	if err := disk.WriteFile(s.files, s.state.Join(checkout.FileName), moved.Encode()); err != nil {
		return err
	}
	s.checkout = moved
	return nil
}

func (s *site) inTree(path artifact.Path) disk.Place {
	return disk.Place{Base: s.repo.Root, Path: string(path)}
}
