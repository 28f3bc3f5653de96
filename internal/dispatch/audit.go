package dispatch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Effect is what a handler tells the audit log.
type Effect struct {
	Artifact artifact.ID
	Evidence artifact.Digest // of the record that was made
	Run      run.ID          // that the call is about, if it is not the caller's own
	detail   string
	Wrote    bool // the working tree was written to
	Restored bool // and a rollback put all of it back
}

// failures are the errors that are no refusal, though nothing was written.
var failures = []fault.Code{fault.OperationFailed, fault.SigningFailed, fault.SyncIncomplete, fault.CommandFailed}

// Record logs something that happened in the course of a call, under a
// transaction of its own. It leaves the session as it is.
func (s *Session) Record(client, operation, detail string, refusal fault.Code) {
	aside := *s
	aside.Client, aside.Transaction, aside.Effect = client, refs.NewTransactionID(), Effect{Run: s.Effect.Run, detail: detail}
	var outcome error
	if refusal != "" {
		outcome = fault.New(refusal, "refused")
	}
	aside.audit(Spec{Name: operation}, digestOf(detail), outcome)
}

// audit records the outcome. By now that stands, so a failure is a warning.
func (s *Session) audit(spec Spec, arguments artifact.Digest, outcome error) {
	if s.uninitialized(outcome) {
		return
	}
	event := refs.Event{
		Transaction: s.Transaction, Time: time.Now(), Principal: string(s.Principal), Proof: s.proof,
		Client: s.Client, Operation: spec.Name, Arguments: arguments,
		Artifact: s.Effect.Artifact, Evidence: s.Effect.Evidence, Restored: s.Effect.Restored,
		From: refs.PhaseVerifying, To: refs.PhaseAudited,
	}
	if event.Run, event.Detail = string(s.Effect.Run), s.Effect.detail; event.Run == "" && s.Run != nil {
		event.Run = string(s.Run.ID)
	}
	if s.Effect.Wrote {
		event.From = refs.PhaseApplying
	}
	if outcome != nil {
		code := fault.From(outcome).Code
		event.Error, event.To = string(code), refs.PhaseDenied
		if s.Effect.Wrote || slices.Contains(failures, code) {
			event.To = refs.PhaseFailed
		}
	}
	if s.Effect.Restored {
		event.To = refs.PhaseRolledBack
	}
	if err := s.append(event); err != nil {
		s.Warn(fmt.Sprintf("this call is not in the audit log: %v; run 'neutron doctor'", err))
	}
}

// markName is the file that says when a checkout last began a month of its log.
// Without it, a deleted log could not be told from a new one.
const markName = "audit"

func (s *Session) append(event refs.Event) error {
	here, err := checkout.Ensure(s.Repo)
	if err != nil {
		return err
	}
	event.Checkout = here.ID
	mark := filepath.Join(checkout.StateDir(s.Repo), markName)
	data, _ := os.ReadFile(mark)
	marked, last, err := parseMark(data)
	if err != nil || marked != here.ID {
		last = time.Time{}
	}
	restarted, err := s.Keeper.Audit(event, last)
	if err != nil {
		return err
	}
	if restarted {
		s.Warn("this checkout's audit log had been deleted; it starts afresh with this call")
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

// uninitialized reports whether neutron has never been used in the repository,
// in which case a stray command should leave nothing behind.
func (s *Session) uninitialized(outcome error) bool {
	if here, err := checkout.Load(s.Repo); err != nil || here.ID != "" || outcome == nil {
		return false
	}
	policy, err := verify.PolicyAt(s.Store, s.Head.ID)
	return policy == nil && err == nil
}
