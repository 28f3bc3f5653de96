package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/internal/sys/proc"
	"github.com/neutron/neutron/refs"
)

// transaction is one journalled change to the working tree.
type transaction struct {
	*site
	*journal
	result    Result
	doubted   phase // that the journal may have reached, despite an error
	unwritten bool  // this process ran it, and has not begun to write
}

// tetherName is the file by which recovery learns that the git processes of a
// killed transaction have ended too. One of them may be updating the ledger.
const tetherName = "children"

// plan is what differs between the operations that use the writer.
type plan struct {
	targets func(scratch string) ([]target, error)
	confirm func() error // that the files just noted are the ones that were checked
	claim   func() error
	last    func() error // the final look before the first write
}

func (s *site) begin(j journal) *transaction {
	j.started = s.now()
	return s.resume(&j)
}

func (s *site) resume(j *journal) *transaction {
	return &transaction{site: s, journal: j, result: Result{Transaction: j.transaction, Artifact: j.artifact, Status: Unfinished}}
}

func (t *transaction) run(ctx context.Context, p plan) (Result, error) {
	var err error
	if t.result.KeptIn, err = t.clearLeftovers(); err != nil {
		t.result.Status = Untouched
		return t.result, err
	}
	t.unwritten = true
	if err := t.stage(ctx, p); err != nil {
		return t.abort(err)
	}
	defer t.repo.Progress.Start("Writing and recording", 0).Done()
	// After staging, which runs filters that may leave daemons behind.
	defer proc.Tether(t.state.Join(tetherName).String())()
	t.repo.RestartUpdater()
	for _, action := range []func() error{
		ctx.Err,
		p.claim,
		t.saveAnchor,
		p.last,
		t.checkUntouched,
		ctx.Err,
		func() error { return t.advance(executing) },
		t.forward,
		t.verifyWritten,
		t.publish,
	} {
		if err := action(); err != nil {
			return t.abort(err)
		}
	}
	return t.succeed()
}

func (t *transaction) succeed() (Result, error) {
	err := t.finish(t.operation.success())
	return t.result, err
}

func (t *transaction) verifyWritten() error {
	path, err := t.readBack()
	if err == nil && path != "" {
		return fmt.Errorf("%s changed while it was being written", path)
	}
	return err
}

// publish is the commit point.
func (t *transaction) publish() error {
	if t.receipt == nil {
		return t.advance(settled)
	}
	return t.ledger.Publish(*t.receipt, t.paths())
}

// recorded returns the ledger's last word on the transaction. For an operation
// that leaves no receipt, the journal's phase stands in.
func (t *transaction) recorded() (refs.Kind, error) {
	switch err := t.findPhase(); {
	case err != nil:
		return "", err
	case t.phase == "": // there is no journal yet, and so no claim
		return "", nil
	case t.phase == settled:
		return refs.Applied, nil
	case t.receipt == nil:
		return refs.Claimed, nil
	}
	snap, err := t.snapshot()
	if err != nil {
		return "", err
	}
	history, err := snap.History(t.artifact)
	if err != nil {
		return "", err
	}
	return history.End(t.transaction), nil
}

// abort settles a transaction that has met an error. A failed ref update may
// have landed all the same, so it asks the ledger how far things got.
func (t *transaction) abort(cause error) (Result, error) {
	end, err := t.recorded()
	if err != nil {
		err = t.unfinished(errors.Join(cause, err))
		return t.result, err
	}
	if end == refs.Applied {
		return t.succeed()
	}
	if err := t.undo(end, cause); err != nil {
		return t.result, err
	}
	if t.result.Status == Untouched {
		return t.result, cause
	}
	failed := fault.New(fault.TransactionFailed, "%s failed and was rolled back, so every path is as before: %s", t.subject(), cause.Error())
	if t.receipt == nil {
		return t.result, failed.Next("remove the cause and run the command again")
	}
	return t.result, failed.Next("remove the cause, then get a new approval with 'neutron approve %s'; the old one is spent", t.artifact.Short())
}

func (t *transaction) subject() string {
	return fmt.Sprintf("the %s of %s", t.operation, t.artifact.Short())
}

// undo brings a transaction without a receipt to all-before, and closes its claim.
func (t *transaction) undo(end refs.Kind, cause error) error {
	status, outcome := Untouched, refs.Released
	if t.phase == executing && !t.unwritten {
		status, outcome = RolledBack, refs.Failed
		t.result.Invalidated = t.paths()
		if left, err := t.backward(); len(left) > 0 {
			return t.incomplete(left, err)
		} else if err != nil {
			return t.unfinished(err)
		}
	}
	if err := t.closeClaim(end, outcome, cause); err != nil {
		return t.unfinished(err)
	}
	return t.finish(status)
}

func (t *transaction) closeClaim(end, outcome refs.Kind, cause error) error {
	if end != refs.Claimed || t.receipt == nil {
		return nil
	}
	return t.ledger.End(refs.Outcome{
		Kind: outcome, Artifact: t.artifact, Transaction: t.transaction, Time: t.now(), Reason: string(fault.From(cause).Code),
	})
}

// finish tidies up once the tree and the ledger agree.
func (t *transaction) finish(status Status) error {
	if t.result.Status = status; status != Untouched {
		t.result.Invalidated = t.paths()
	}
	if status == Applied {
		t.result.Receipt = t.receipt.Digest()
	}
	if err := t.tidy(); err != nil && t.phase != "" {
		return fault.New(fault.UnknownMutationState, "%s ended as %q, but tidying up after it failed: %s", t.subject(), status, err.Error()).
			Next("remove the cause and run 'neutron recover'")
	}
	return nil
}

func (t *transaction) tidy() error {
	if t.phase == "" {
		return t.dropStaging()
	}
	if err := t.saveAnchor(); err != nil {
		return err
	}
	// Whoever renamed the journal may not have got as far as syncing it.
	if t.phase == settled {
		if err := t.files.Sync(t.state); err != nil {
			return err
		}
	}
	if err := t.followUp(); err != nil {
		return err
	}
	if err := t.dropStaging(); err != nil {
		return err
	}
	if err := t.files.Unlink(t.state.Join(string(t.phase))); !disk.IsAbsent(err) {
		return err
	}
	return nil
}

// followUp does what comes after a commit. Recovery may repeat it.
func (t *transaction) followUp() error {
	switch t.result.Status {
	case Applied:
		return t.keeper.Retire(t.artifact)
	case Taken:
		return t.unstage(t.artifact)
	case Restored:
		return t.markRestored(t.paths())
	default:
		return nil
	}
}

// dropStaging syncs, because old files that outlived their journal would look
// like work to be saved.
func (t *transaction) dropStaging() error {
	if err := disk.RemoveAll(t.files, t.stagingDir()); err != nil {
		return err
	}
	return t.files.Sync(t.stagingDir().Parent())
}

func (t *transaction) unfinished(cause error) error {
	if t.phase == executing {
		t.result.Invalidated = t.paths()
	}
	return fault.New(fault.UnknownMutationState, "%s could not be finished or undone: %s", t.subject(), cause.Error()).
		Next("%s, then run 'neutron recover'", cmp.Or(hintIfCoded(cause), "remove the cause"))
}

func hintIfCoded(err error) string {
	if coded, ok := errors.AsType[*fault.Error](err); ok && coded.Code == fault.StoreCorrupt {
		return coded.Hint
	}
	return ""
}

func (t *transaction) incomplete(left []artifact.Path, cause error) error {
	if cause != nil {
		return fault.New(fault.RollbackIncomplete, "%s failed, and %s could not be put back: %s", t.subject(), safetext.List(left), cause.Error()).
			Next("remove the cause and run 'neutron recover'; the old files are safe in %q", t.stagingDir().String())
	}
	if _, err := t.files.Lstat(t.stagingDir()); disk.IsAbsent(err) {
		from := "'git restore' brings back what was committed"
		if t.operation == opTake {
			from = fmt.Sprintf("your edits are in the tree refs/neutron/local/taken/%s:files, which 'git archive' reads", t.artifact)
		}
		return fault.New(fault.RollbackIncomplete, "%s cannot be rolled back in %s, because %q and the old files in it were removed", t.subject(), safetext.List(left), t.stagingDir().String()).
			Next("%s; then run 'neutron recover --keep'", from)
	}
	var kept []string
	for i, st := range t.steps {
		if _, isLeft := slices.BinarySearch(left, st.path); isLeft {
			if _, err := t.files.Lstat(t.oldFile(i)); err == nil {
				kept = append(kept, fmt.Sprintf("%s as %q", st.path, t.oldFile(i).String()))
			}
		}
	}
	where := ""
	if len(kept) > 0 {
		where = "; what was there before is kept: " + safetext.List(kept)
	}
	return fault.New(fault.RollbackIncomplete, "%s was rolled back except for %s, which someone has changed since and which is left alone%s",
		t.subject(), safetext.List(left), where).
		Next("move your version out of the way and run 'neutron recover', or keep it with 'neutron recover --keep'")
}
