// Package apply writes an approved artifact to the working tree: all of it or
// none, once, and with a receipt.
//
// [Apply] does it, [Check] only asks, and [Recover] settles a transaction that
// was killed. The context can stop a transaction up to its first write. From
// then on it runs to a commit or a rollback.
package apply

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/refs"
)

// Request says what to apply.
type Request struct {
	ID     artifact.ID
	Signer refs.Signer // of the receipt; its key needs the developer role
	Author string      // "Name <email>", for the receipt

	Transaction refs.TransactionID // optional
	Wait        time.Duration      // how long to wait for the lock
	Commit      bool               // commit the declared paths afterwards
	HookOutput  io.Writer          // for what the commit's hooks print
}

// Status says where a transaction left the working tree.
type Status string

// The statuses.
const (
	Untouched  Status = "untouched"   // nothing was written; approvals are still good
	Applied    Status = "applied"     // every declared path is as after
	Taken      Status = "taken"       // the edits are in the proposal, and the paths as in HEAD
	Restored   Status = "restored"    // the edits are back in the working tree
	RolledBack Status = "rolled-back" // every declared path is as before; approvals are spent
	Abandoned  Status = "abandoned"   // the user kept a mixed tree; approvals are spent
	Unfinished Status = "unfinished"  // Recover must run
)

// Result describes a transaction. It is meaningful beside an error too.
type Result struct {
	Transaction refs.TransactionID
	Artifact    artifact.ID
	Status      Status
	Invalidated []artifact.Path   // paths that were written, even if put back
	Receipt     artifact.Digest   // if one was recorded
	Commit      artifact.ObjectID // if one was made
	Edited      []artifact.Path   // paths that Recover left as someone has changed them since
	KeptIn      string            // a directory with files that were set aside
	Unlocked    []string          // stale git lock files that were removed
}

// system is what a transaction needs from outside, apart from git.
type system struct {
	files disk.FS
	now   func() time.Time
}

var host = system{disk.OS{}, time.Now}

// Apply checks an artifact under the checkout's lock and writes it.
func Apply(ctx context.Context, store *refs.Store, req Request) (Result, error) {
	return host.apply(ctx, store, req)
}

// Check runs the checks of Apply. It writes nothing, and a pass grants nothing.
// It answers as if the artifacts in after had been applied first, in that order.
func Check(ctx context.Context, store *refs.Store, req Request, after ...artifact.ID) error {
	site, err := host.enter(ctx, store, entry{wait: req.Wait, artifact: req.ID, readOnly: true})
	if err != nil {
		return err
	}
	defer site.leave()
	_, err = site.preflight(ctx, req, after...)
	return err
}

func (sys system) apply(ctx context.Context, store *refs.Store, req Request) (Result, error) {
	req.Transaction = cmp.Or(req.Transaction, refs.NewTransactionID())
	result := Result{Transaction: req.Transaction, Artifact: req.ID, Status: Untouched}
	if req.Signer == nil || req.Author == "" {
		return result, fault.New(fault.InvalidInput, "an apply needs a signer and an author for its receipt").Next("set both in the request")
	}
	site, err := sys.enter(ctx, store, entry{wait: req.Wait, artifact: req.ID})
	if err != nil {
		return result, err
	}
	defer site.leave()
	checked, err := site.preflight(ctx, req)
	if err != nil {
		return result, err
	}
	receipt, err := site.draftReceipt(ctx, checked, req)
	if err != nil {
		return result, err
	}
	result, err = site.write(ctx, checked, receipt)
	if err != nil && req.Commit && result.Status == Applied {
		return result, fault.From(err).Next("%s; then commit the paths yourself, which this did not get to", fault.From(err).Hint)
	}
	if err == nil && req.Commit {
		// A signal that came during the writes has waited for them, and waits
		// for the commit that was asked for too.
		result.Commit, err = site.commit(context.WithoutCancel(ctx), checked.Artifact, req.HookOutput)
	}
	return result, err
}

func (s *site) write(ctx context.Context, c *checked, receipt *signing) (Result, error) {
	ctx, giveUp := context.WithCancel(ctx)
	defer func() {
		giveUp()
		_ = receipt.wait() // no signer may stay at its prompt
	}()
	tx := s.begin(journal{operation: opApply, transaction: receipt.Transaction, artifact: c.ID, receipt: &receipt.Receipt})
	return tx.run(ctx, plan{
		targets: func(scratch string) ([]target, error) {
			receipt.start(ctx, s.now)
			return s.render(ctx, c.Changes, scratch, receipt.wait)
		},
		confirm: func() error {
			err := receipt.wait()
			if err == nil && receipt.slow {
				err = s.checkTree(ctx, c)
			}
			if err == nil {
				err = c.tree.CheckUnmodified(ctx, c.ID, c.Changes)
			}
			if err != nil {
				return err
			}
			return tx.keepStripped(ctx, c.Changes)
		},
		claim: func() error { return s.claim(c, receipt.Receipt) },
		last:  func() error { return s.lookAgain(c) },
	})
}
