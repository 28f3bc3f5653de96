package ops

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// State is where a proposal stands.
type State string

// The states.
const (
	Pending       State = "pending"
	Approved      State = "approved"
	Applying      State = "applying"
	NeedsRecovery State = "needs-recovery"
	Applied       State = "applied"
	Rejected      State = "rejected"
	Withdrawn     State = "withdrawn"
	Superseded    State = "superseded"
	Dropped       State = "dropped"
	Damaged       State = "damaged"
)

var closedStates = map[refs.Kind]State{
	refs.Rejection: Rejected, refs.Withdrawal: Withdrawn, refs.Supersession: Superseded, refs.Tombstone: Dropped, refs.Drop: Dropped,
}

// Open reports whether someone still has to act on a proposal in this state.
func (s State) Open() bool {
	return slices.Contains([]State{Pending, Approved, Applying, NeedsRecovery, Damaged}, s)
}

// Summary is a proposal as the queue lists it.
type Summary struct {
	ID       artifact.ID `json:"id"`
	State    State       `json:"state"`
	Subject  string      `json:"subject"`
	Proposer string      `json:"proposer"`
	Time     time.Time   `json:"time,omitzero"`
	Files    int         `json:"files"`
	Kept     bool        `json:"edits_kept,omitempty"` // "restore" can give them back
	Problem  string      `json:"problem,omitempty"`
	Stale    string      `json:"stale,omitempty"` // why it has to be refreshed

	Elsewhere bool `json:"other_checkout,omitempty"` // in the queue: it is not for this one

	After      artifact.ID `json:"after,omitempty"` // the proposal that has to be applied first
	Supersedes artifact.ID `json:"supersedes,omitempty"`
	Successor  artifact.ID `json:"superseded_by,omitempty"`
}

// View is all that is known of a proposal, short of its content.
type View struct {
	Summary
	Checkout     artifact.CheckoutID `json:"checkout,omitempty"` // where it is to be applied
	Here         bool                `json:"here"`
	Range        string              `json:"range,omitempty"` // the commits, if it is an attestation
	Approvers    []verify.Principal  `json:"approvers,omitempty"`
	Missing      []string            `json:"missing,omitempty"`
	Notes        []NoteView          `json:"notes,omitempty"`
	Transactions []TransactionView   `json:"transactions,omitempty"`
}

// NoteView is one note.
type NoteView struct {
	Kind     refs.Kind           `json:"kind"`
	Digest   artifact.Digest     `json:"digest"`
	By       string              `json:"by"` // the key's owner, or a claim if it is unsigned
	Key      refs.Fingerprint    `json:"key,omitempty"`
	Time     time.Time           `json:"time"`
	Expires  time.Time           `json:"expires,omitzero"`
	Checkout artifact.CheckoutID `json:"checkout,omitempty"`
	Path     artifact.Path       `json:"path,omitempty"`
	Line     int                 `json:"line,omitempty"`
	Message  string              `json:"message,omitempty"`
}

// TransactionView is one attempt to apply.
type TransactionView struct {
	ID       refs.TransactionID  `json:"transaction_id"`
	Status   apply.Status        `json:"status"`
	Time     time.Time           `json:"time"`
	Checkout artifact.CheckoutID `json:"checkout"`
	Error    string              `json:"error,omitempty"`
}

// viewer works out states. They are for display: apply decides for itself.
type viewer struct {
	*dispatch.Session
	here       artifact.CheckoutID
	pending    *apply.Pending
	journalErr error
	taken      map[artifact.ID]bool
	keepers    func() map[artifact.ID]artifact.ID
}

func newViewer(s *dispatch.Session) (*viewer, error) {
	v := &viewer{Session: s}
	// Reading must go on when these are damaged, and status reports that.
	here, _ := checkout.Load(s.Repo)
	v.pending, v.journalErr = apply.FindPending(s.Store)
	v.here = here.ID
	var err error
	v.taken, err = s.Keeper.AllTaken()
	v.keepers = sync.OnceValue(func() map[artifact.ID]artifact.ID { return keepers(s, v.taken) })
	return v, err
}

func (v *viewer) viewOf(id artifact.ID) View {
	a, err := v.Snapshot.Artifact(id)
	if err != nil {
		return View{Summary: Summary{ID: id, State: Damaged, Problem: err.Error()}}
	}
	return v.view(a)
}

func (v *viewer) view(a *refs.Artifact) View {
	view := View{Checkout: a.Checkout, Summary: Summary{
		ID: a.ID, Subject: a.Subject(), Proposer: a.Proposer, Time: a.Time, Files: len(a.Changes), Supersedes: a.Supersedes,
	}}
	if a.Predecessor != "" && !versionOf(v.Session, a.Predecessor).applied {
		view.After = a.Predecessor
	}
	if a.Bind == artifact.BindCommits {
		view.Range = rangeOf(a)
	}
	history, historyErr := v.Snapshot.History(a.ID)
	notes, notesErr := v.Snapshot.Notes(a)
	if err := cmp.Or(historyErr, notesErr); err != nil {
		view.State, view.Problem = Damaged, err.Error()
		return view
	}
	for _, note := range notes {
		if note.Kind == refs.Comment { // those that count are feedback
			continue
		}
		// Agents act on what they read here, and anyone can push a signed note.
		if note.Key() != "" && !v.Policy.ByReviewer(a.ID, note) {
			note.Message = ""
		}
		view.Notes = append(view.Notes, v.note(note))
	}
	for _, claim := range history.Claims {
		view.Transactions = append(view.Transactions, transactionView(history, claim))
	}
	closing, closed := v.Policy.ClosedBy(a.ID, notes)
	switch pending := v.pending != nil && v.pending.Artifact == a.ID; {
	case pending && v.pending.Running:
		view.State = Applying
	case pending, v.journalErr != nil && slices.ContainsFunc(view.Transactions, func(tx TransactionView) bool { return tx.Status == apply.Unfinished }):
		view.State = NeedsRecovery
	case len(history.Receipts) > 0:
		view.State, view.Checkout = Applied, history.Receipts[0].Checkout
		var void error
		if _, view.Approvers, void = v.Policy.Receipt(v.Snapshot, a.ID); void != nil {
			view.Problem = "its receipt does not stand: " + void.Error()
		}
	case closed:
		view.State, view.Successor = closedStates[closing.Kind], closing.Successor
	default:
		v.weigh(&view, verify.Question{Artifact: a, Notes: notes, History: history, At: time.Now()})
	}
	view.Here, view.Kept = view.Checkout == v.here, v.taken[a.ID] || a.Supersedes != "" && v.keepers()[a.ID] != ""
	return view
}

// weigh fills in the standing at the checkout that is furthest along.
func (v *viewer) weigh(view *View, q verify.Question) {
	targets := []artifact.CheckoutID{q.Artifact.Checkout}
	for _, note := range q.Notes {
		if note.Kind == refs.Approval {
			targets = append(targets, note.Checkout)
		}
	}
	if slices.Contains(targets, v.here) {
		targets = append(targets, v.here) // the last wins a tie
	}
	var best verify.Standing
	for i, target := range targets {
		q.Checkout = target
		standing := v.Policy.Approvals(q)
		if i == 0 || standing.Refusal == nil || best.Refusal != nil && len(standing.Approvers) >= len(best.Approvers) {
			best, view.Checkout = standing, target
		}
	}
	view.State, view.Approvers, view.Missing = Approved, best.Approvers, best.Missing
	if best.Refusal != nil {
		if view.State = Pending; !fault.Is(best.Refusal, fault.ApprovalRequired) {
			view.Problem = best.Refusal.Error()
		}
	}
}

func (v *viewer) note(note refs.Note) NoteView {
	view := NoteView{note.Kind, note.Digest(), note.Author, note.Key(), note.Time, note.Expires, note.Checkout, note.Path, note.Line, note.Message}
	if note.Key() != "" {
		owner, _ := v.Policy.Owner(note.Key())
		view.By = cmp.Or(string(owner), "an unknown key")
	}
	return view
}

func transactionView(history *refs.History, claim refs.Claim) TransactionView {
	view := TransactionView{ID: claim.Transaction, Time: claim.Time, Checkout: claim.Checkout}
	view.Status = map[refs.Kind]apply.Status{
		refs.Claimed: apply.Unfinished, refs.Released: apply.Untouched, refs.Failed: apply.RolledBack, refs.Applied: apply.Applied,
	}[history.End(claim.Transaction)]
	for _, outcome := range history.Outcomes {
		if outcome.Transaction != claim.Transaction {
			continue
		}
		if view.Error = outcome.Reason; outcome.Reason == string(fault.RollbackIncomplete) {
			view.Status = apply.Abandoned
		}
	}
	return view
}

// waitsHere reports whether it is this working tree that the proposal has to fit.
func (v View) waitsHere() bool { return v.Here && (v.State == Pending || v.State == Approved) }
