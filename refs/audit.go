package refs

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/record"
)

// Proof says how a principal was established.
type Proof string

// The ways to establish a principal.
const (
	ByKey   Proof = "key"
	ByToken Proof = "token"
	ByClaim Proof = "claimed"
)

// Phase is a state that a call passes through.
type Phase string

// A call goes from one of the first two phases to one of the others.
const (
	PhaseVerifying  Phase = "verifying"
	PhaseApplying   Phase = "applying"
	PhaseAudited    Phase = "audited"
	PhaseRolledBack Phase = "rolled_back"
	PhaseFailed     Phase = "failed"
	PhaseDenied     Phase = "denied"
)

// Event records one call that changed something, or tried to. It
// holds digests and codes, never content or messages.
type Event struct {
	Checkout    artifact.CheckoutID `json:"checkout"`
	Previous    artifact.Digest     `json:"previous,omitempty"`  // empty where the checkout's log starts
	Restarted   bool                `json:"restarted,omitempty"` // the log before it had been deleted
	Transaction TransactionID       `json:"transaction_id"`
	Time        time.Time           `json:"time"`
	Principal   string              `json:"principal"`
	Proof       Proof               `json:"established_by"`
	Client      string              `json:"client"`
	Operation   string              `json:"operation"`
	Run         string              `json:"run,omitempty"`
	Detail      string              `json:"detail,omitempty"` // a lease's transition, or the name of a denied tool
	Arguments   artifact.Digest     `json:"arguments_digest"`
	Artifact    artifact.ID         `json:"artifact,omitempty"`
	From        Phase               `json:"from"`
	To          Phase               `json:"to"`
	Evidence    artifact.Digest     `json:"evidence_digest,omitempty"` // of the record that the call made
	Restored    bool                `json:"restored"`                  // a rollback put every path back
	Error       string              `json:"error,omitempty"`           // an error code
}

const eventKind = "event"

func (e Event) encode() []byte {
	yes := map[bool]string{true: "yes"} // false is written by leaving the field out
	w := record.NewWriter(eventKind)
	record.Put(w, "checkout", e.Checkout)
	record.Put(w, "previous", e.Previous)
	record.Put(w, "restarted", yes[e.Restarted])
	record.Put(w, "transaction", e.Transaction)
	w.Time("time", e.Time)
	record.Put(w, "principal", e.Principal)
	record.Put(w, "established", e.Proof)
	record.Put(w, "client", e.Client)
	record.Put(w, "operation", e.Operation)
	record.Put(w, "run", e.Run)
	record.Put(w, "detail", e.Detail)
	record.Put(w, "arguments", e.Arguments)
	record.Put(w, "artifact", e.Artifact)
	record.Put(w, "from", e.From)
	record.Put(w, "to", e.To)
	record.Put(w, "evidence", e.Evidence)
	record.Put(w, "restored", yes[e.Restored])
	record.Put(w, "error", e.Error)
	return w.Sealed()
}

func parseEvent(data []byte) (Event, error) {
	r := record.NewReader(data, eventKind)
	event := Event{
		Checkout:    record.Need(r, "checkout", record.Digest[artifact.CheckoutID]),
		Previous:    record.Maybe(r, "previous", record.Digest[artifact.Digest]),
		Restarted:   record.Maybe(r, "restarted", record.OneOf("yes")) != "",
		Transaction: record.Need(r, "transaction", ParseTransactionID),
		Time:        record.Need(r, "time", record.Time),
		Principal:   record.Need(r, "principal", record.Text),
		Proof:       record.Need(r, "established", record.OneOf(ByKey, ByToken, ByClaim)),
		Client:      record.Need(r, "client", record.Text),
		Operation:   record.Need(r, "operation", record.Text),
		Run:         record.Maybe(r, "run", record.Text),
		Detail:      record.Maybe(r, "detail", record.Text),
		Arguments:   record.Need(r, "arguments", record.Digest[artifact.Digest]),
		Artifact:    record.Maybe(r, "artifact", record.Digest[artifact.ID]),
		From:        record.Need(r, "from", record.OneOf(PhaseVerifying, PhaseApplying)),
		To:          record.Need(r, "to", record.OneOf(PhaseAudited, PhaseRolledBack, PhaseFailed, PhaseDenied)),
		Evidence:    record.Maybe(r, "evidence", record.Digest[artifact.Digest]),
		Restored:    record.Maybe(r, "restored", record.OneOf("yes")) != "",
		Error:       record.Maybe(r, "error", record.Text),
	}
	return event, r.CloseSealed()
}

func auditRef(checkout artifact.CheckoutID, when time.Time) git.RefName {
	return auditPrefix + git.RefName(string(checkout)+when.UTC().Format("/2006-01"))
}

// parseAuditRef reads CHECKOUT/MONTH, which may end in "+" and a further name.
func parseAuditRef(name git.RefName) (checkout artifact.CheckoutID, month time.Time, ok bool) {
	rest, isAudit := strings.CutPrefix(string(name), string(auditPrefix))
	hex, rest, _ := strings.Cut(rest, "/")
	checkout, idErr := record.Digest[artifact.CheckoutID](hex)
	date, _, _ := strings.Cut(rest, "+")
	month, monthErr := time.Parse("2006-01", date)
	return checkout, month, isAudit && idErr == nil && monthErr == nil && !strings.Contains(rest, "/")
}

// Audit appends an event to its checkout's log, chained to the one before it.
// lastWrite is when the checkout last wrote to its log, or zero. If that month
// is gone, the log starts again; the event says so, and Audit returns true.
func (s Keeper) Audit(event Event, lastWrite time.Time) (restarted bool, err error) {
	name := auditRef(event.Checkout, event.Time)
	message := fmt.Sprintf("%s in %s", event.Operation, event.Transaction)
	_, err = s.appendCommit(name, message, event.Time, func(batch *git.Batch, tip git.Commit) (tree artifact.ObjectID, err error) {
		last := tip.ID
		if last == "" && !lastWrite.IsZero() {
			if last, err = s.tip(auditRef(event.Checkout, lastWrite)); err != nil {
				return "", err
			}
		}
		event.Restarted, event.Previous = last == "" && !lastWrite.IsZero(), ""
		if last != "" {
			digest := func(data []byte) (artifact.Digest, error) { return artifact.Sum(data), nil }
			if event.Previous, _, err = parseRecordIn(s.Store, last, eventKind, digest); err != nil {
				return "", corrupt("the audit log", err)
			}
		}
		if _, err := parseEvent(event.encode()); err != nil {
			return "", err
		}
		return batch.EditTree("", map[string]git.Entry{eventKind: batch.Blob(event.encode())})
	})
	return event.Restarted, err
}

// Events yields the audit log of every checkout, newest first. It stops with
// an error where a month's hash chain is broken.
func (s *Store) Events() iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		tips, err := s.repo.Refs(auditPrefix)
		var months []*auditCursor
		for _, name := range slices.Sorted(maps.Keys(tips)) {
			month := &auditCursor{store: s, name: name, next: tips[name]}
			if months = append(months, month); err == nil {
				err = month.step()
			}
		}
		for err == nil && len(months) > 0 {
			newest := slices.MaxFunc(months, func(a, b *auditCursor) int { return a.event.Time.Compare(b.event.Time) })
			if !yield(newest.event, nil) {
				return
			}
			if newest.next == "" {
				months = slices.DeleteFunc(months, func(c *auditCursor) bool { return c == newest })
			} else {
				err = newest.step()
			}
		}
		if err != nil {
			yield(Event{}, corrupt("the audit log", err))
		}
	}
}

// checkEvents checks one month's events from tip back to known, and reports
// whether it reached known. Like every reader of the log it follows first parents
// only, so being an ancestor of tip is not enough.
func (s *Store) checkEvents(name git.RefName, known, tip artifact.ObjectID) (continues bool, err error) {
	checkout, _, _ := parseAuditRef(name)
	for cursor := (&auditCursor{store: s, name: name, next: tip}); cursor.next != ""; {
		at := cursor.next
		if err := cursor.step(); err != nil {
			return false, err
		}
		if at == known { // it was read only to check the link to it
			return true, nil
		}
		if cursor.event.Checkout != checkout {
			return false, fmt.Errorf("event %s is from another checkout", cursor.event.Transaction)
		}
	}
	return known == "", nil
}

// auditCursor walks one month of one checkout's log backwards.
type auditCursor struct {
	store *Store
	name  git.RefName
	event Event
	next  artifact.ObjectID
}

func (c *auditCursor) step() (err error) {
	c.event, c.next, err = parseRecordIn(c.store, c.next, eventKind, func(data []byte) (Event, error) {
		if c.event.Transaction != "" && c.event.Previous != artifact.Sum(data) {
			return Event{}, fmt.Errorf("the hash chain of %s is broken before %s", c.name, c.event.Transaction)
		}
		event, err := parseEvent(data)
		if err != nil {
			err = fmt.Errorf("%s: %w", c.name, err)
		}
		return event, err
	})
	return err
}
