package ops

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// failures are the errors that the log records as "failed". The rest are "denied".
var failures = []fault.Code{fault.OperationFailed, fault.SigningFailed, fault.SyncIncomplete, fault.CommandFailed}

// Record audits something that happened to a run in the course of a call, under
// a transaction of its own. The refusal is empty if it succeeded.
func (c Call) Record(id run.ID, operation, detail string, refusal fault.Code) {
	var outcome error
	if refusal != "" {
		outcome = fault.New(refusal, "refused")
	}
	c.Transaction = refs.NewTransactionID()
	c.audit(refs.Event{Operation: operation, Arguments: artifact.Sum([]byte(detail)), Detail: detail}, Effect{Run: id}, outcome)
}

// audit completes an event and stores it. The call has had its effect by now, so
// a failure to log it is only a warning.
func (c Call) audit(event refs.Event, did Effect, outcome error) {
	if outcome != nil && c.neverUsed() {
		return
	}
	event.Transaction, event.Time, event.Client = c.Transaction, time.Now(), c.Client
	event.Principal, event.Proof = string(c.Principal), c.proof()
	event.Artifact, event.Evidence, event.Run = did.Artifact, did.Evidence, string(did.Run)
	if did.Run == "" && c.Run != nil {
		event.Run = string(c.Run.ID)
	}
	event.From, event.To = refs.PhaseVerifying, refs.PhaseAudited
	if did.wroteFiles() {
		event.From, event.Restored = refs.PhaseApplying, did.Written.Status == apply.RolledBack
	}
	if outcome != nil {
		code := fault.From(outcome).Code
		event.Error, event.To = string(code), refs.PhaseDenied
		if did.wroteFiles() || slices.Contains(failures, code) {
			event.To = refs.PhaseFailed
		}
	}
	if event.Restored {
		event.To = refs.PhaseRolledBack
	}
	if err := c.append(event); err != nil {
		c.Warn(fmt.Sprintf("this call is not in the audit log: %v; run 'neutron doctor'", err))
	}
}

// proof returns how the caller has shown that they are the principal.
func (c Call) proof() refs.Proof {
	if w, ok := c.Signer.(*witness); ok && w.signed {
		return refs.ByKey
	} else if c.Bearer {
		return refs.ByToken
	}
	return refs.ByClaim
}

// markName is the file that says when a checkout last began a month of its log.
// Without it, a deleted log could not be told from a new one.
const markName = "audit"

func (c Call) append(event refs.Event) error {
	here, err := checkout.Ensure(c.Repo)
	if err != nil {
		return err
	}
	event.Checkout = here.ID
	mark := filepath.Join(checkout.StateDir(c.Repo), markName)
	data, _ := os.ReadFile(mark)
	marked, last, err := parseMark(data)
	if err != nil || marked != here.ID {
		last = time.Time{}
	}
	restarted, err := c.Keeper.Audit(event, last)
	if err != nil {
		return err
	}
	if restarted {
		c.Warn("this checkout's audit log had been deleted; it starts afresh with this call")
	}
	const month = "2006-01"
	if last.Format(month) == event.Time.UTC().Format(month) {
		return nil
	}
	w := record.NewWriter(markName)
	record.Put(w, "checkout", here.ID)
	w.Time("time", event.Time)
	return os.WriteFile(mark, w.Sealed(), 0o666)
}

func parseMark(data []byte) (artifact.CheckoutID, time.Time, error) {
	r := record.NewReader(data, markName)
	id, when := record.Need(r, "checkout", record.Digest[artifact.CheckoutID]), record.Need(r, "time", record.Time)
	return id, when, r.CloseSealed()
}

// neverUsed reports whether neutron has never been used in the repository,
// in which case a command that fails should leave nothing behind.
func (c Call) neverUsed() bool {
	if here, err := checkout.Load(c.Repo); err != nil || here.ID != "" {
		return false
	}
	policy, err := verify.PolicyAt(c.Store, c.Head.ID)
	return policy == nil && err == nil
}
