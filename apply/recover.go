package apply

import (
	"context"
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/internal/sys/proc"
	"github.com/neutron/neutron/refs"
)

// RecoverOptions are the ways out of what Recover cannot settle by itself.
type RecoverOptions struct {
	// Keep accepts files that someone has changed since the crash, or the
	// whole tree if the journal is damaged. The old files are set aside.
	Keep bool
	// NewCheckout gives the checkout a new id. That voids its approvals, and
	// so makes it safe to go on with a ledger that has lost records.
	NewCheckout bool
	Wait        time.Duration // for the lock
}

// Recover brings the paths of an unfinished transaction to all-before or
// all-after, and the ledger into agreement. It can be killed and run again. If
// there is no such transaction, the result names none.
func Recover(ctx context.Context, store *refs.Store, opts RecoverOptions) (Result, error) {
	return host.recover(ctx, store, opts)
}

// orphanPatience bounds the wait for a killed transaction's git processes,
// since one of them may have started a daemon.
const orphanPatience = 10 * time.Second

var errKilled = fault.New(fault.UnknownMutationState, "the process was killed")

func (sys system) recover(ctx context.Context, store *refs.Store, opts RecoverOptions) (Result, error) {
	s, err := sys.enter(ctx, store, entry{wait: opts.Wait, recovering: true, newCheckout: opts.NewCheckout})
	if err != nil {
		return Result{Status: Untouched}, err
	}
	defer s.leave()
	proc.AwaitTethered(s.state.Join(tetherName).String(), orphanPatience)
	j, err := s.readJournal()
	if fault.Is(err, fault.StoreCorrupt) {
		if !opts.Keep {
			return Result{Status: Unfinished}, fault.New(fault.UnknownMutationState, "a transaction did not finish, and %s", err.Error()).
				Next("%s", fault.From(err).Hint)
		}
		return s.abandonJournal()
	} else if err != nil {
		return Result{Status: Unfinished}, stillUnfinished(err)
	}

	dead := refs.DeadTransaction{Checkout: s.checkout.ID}
	if j != nil {
		dead.ID, dead.Artifact, dead.Started = j.transaction, j.artifact, j.started
	}
	result := Result{Status: Untouched}
	unlocked, err := refs.KeeperOf(store.Git()).ClearLocks(dead)
	switch {
	case j != nil:
		t := s.resume(j)
		if err != nil {
			err = t.unfinished(err)
		} else if err = t.settle(opts.Keep); err == nil {
			t.noteEdits()
		}
		result = t.result
	case err != nil:
	default:
		if result.KeptIn, err = s.clearLeftovers(); err == nil && result.KeptIn != "" {
			result.Status, err = Abandoned, s.abandonClaims() // files were moved, and their journal is gone
		} else if err == nil {
			_, err = s.snapshot()
		}
	}
	result.Unlocked = unlocked
	return result, err
}

// stillUnfinished is for a recovery that could not deal with the journal itself.
func stillUnfinished(err error) error {
	if fault.Is(err, fault.UnsupportedRepository) {
		return err
	}
	return fault.New(fault.UnknownMutationState, "recovery could not finish: %s", err.Error()).Next("remove the cause and run 'neutron recover'")
}

// noteEdits names the paths that recovery had no need to touch, and that
// someone has changed. The outcome stands whether or not they can be read.
func (t *transaction) noteEdits() {
	side := beforeSide
	if t.result.Status == t.operation.success() {
		side = afterSide
	}
	if t.result.Status != Abandoned {
		t.result.Edited, _ = t.unlike(side)
	}
}

// settle finishes a transaction whose process died.
func (t *transaction) settle(keep bool) error {
	end, err := t.recorded()
	if err != nil {
		return t.unfinished(err)
	}
	switch end {
	case refs.Applied:
		return t.finish(t.operation.success())
	case refs.Released:
		return t.finish(Untouched)
	case refs.Failed:
		return t.finish(RolledBack)
	}
	if end == refs.Claimed && t.phase == executing {
		// If every write is in place, only the receipt is missing. Recovery
		// never makes the remaining writes itself: the checks are stale.
		unlike, err := t.readBack()
		if err == nil && unlike == "" {
			// A power cut can bring back a directory that was removed.
			for _, action := range []func() error{t.pruneDirectories, t.syncDirectories, t.publish} {
				if err := action(); err != nil {
					return t.unfinished(err)
				}
			}
			return t.finish(t.operation.success())
		}
		if err != nil {
			return t.unfinished(err)
		}
	}
	if err = t.checkHead(); err == nil {
		err = t.undo(end, errKilled)
	}
	if !keep || !fault.Is(err, fault.RollbackIncomplete) {
		return err
	}
	if t.result.KeptIn, err = t.setAside(t.stagingDir(), t.steps); err == nil {
		err = t.closeClaim(end, refs.Failed, fault.New(fault.RollbackIncomplete, "kept"))
	}
	if err != nil {
		return t.unfinished(err)
	}
	return t.finish(Abandoned)
}

// checkHead refuses a rollback once the user has committed or switched to other
// content for the paths. Their old files are then no longer wanted there.
func (t *transaction) checkHead() error {
	if t.receipt == nil || t.phase != executing {
		return nil
	}
	head, err := t.repo.Head()
	if err != nil {
		return t.unfinished(err)
	}
	deltas, _ := t.repo.DiffCommits(t.receipt.Head, head.ID) // a HEAD that is gone says nothing
	declared := t.paths()
	var moved []artifact.Path
	for _, delta := range deltas {
		if _, found := slices.BinarySearch(declared, delta.Path); found {
			moved = append(moved, delta.Path)
		}
	}
	if len(moved) == 0 {
		return nil
	}
	t.result.Invalidated = declared
	return fault.New(fault.RollbackIncomplete, "HEAD has changed in %s since %s was killed, so nothing was rolled back", safetext.List(moved), t.subject()).
		Next("go back to commit %s and run 'neutron recover', or keep the working tree as it is with 'neutron recover --keep'", t.receipt.Head.Short())
}

// abandonJournal gives up on a journal that cannot be read.
func (s *site) abandonJournal() (Result, error) {
	kept, err := s.clearLeftovers()
	if err == nil {
		err = s.abandonClaims()
	}
	for _, p := range []phase{prepared, executing, settled} {
		if err == nil {
			err = disk.RemoveAll(s.files, s.state.Join(string(p)))
		}
	}
	if err != nil {
		return Result{Status: Unfinished, KeptIn: kept}, stillUnfinished(err)
	}
	return Result{Status: Abandoned, KeptIn: kept}, nil
}

// abandonClaims closes this checkout's open claims as spent, and takes what was
// applied off the queue. Without a journal, only the ledger tells which.
func (s *site) abandonClaims() error {
	snap, err := s.snapshot()
	if err != nil {
		return err
	}
	for _, id := range snap.Proposals() {
		history, err := snap.History(id)
		if err != nil {
			continue // it cannot be applied either, and doctor reports it
		}
		for _, claim := range history.Claims {
			switch end := history.End(claim.Transaction); {
			case claim.Checkout != s.checkout.ID:
			case end == refs.Applied:
				err = s.keeper.Retire(id)
			case end == refs.Claimed:
				err = s.ledger.End(refs.Outcome{
					Kind: refs.Failed, Artifact: id, Transaction: claim.Transaction, Time: s.now(), Reason: string(fault.RollbackIncomplete),
				})
			}
			if err != nil {
				return err
			}
		}
	}
	return s.saveAnchor()
}
