package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/checkout"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/warn"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// The operations that only read the queue.
var (
	List     = dispatch.Define(dispatch.Spec{Name: "list", Role: verify.Reader}, list)
	Show     = dispatch.Define(dispatch.Spec{Name: "show", Role: verify.Reader}, show)
	Status   = dispatch.Define(dispatch.Spec{Name: "status", Role: verify.Reader}, status)
	Overview = dispatch.Define(dispatch.Spec{Name: "status", Role: verify.Reader}, overview)
)

// ListRequest asks for the open proposals, or for all.
type ListRequest struct {
	All   bool
	Quick bool // do not look at the working tree, so that none is marked stale
}

// Queue is a list of proposals, oldest first.
type Queue struct {
	Proposals []Summary `json:"proposals"`
}

func list(ctx context.Context, s *dispatch.Session, req ListRequest) (*Queue, error) {
	v, err := newViewer(s)
	if err != nil {
		return nil, err
	}
	ids := s.Snapshot.Proposals()
	if req.All {
		recorded, err := s.Snapshot.Recorded()
		if err != nil {
			return nil, err
		}
		ids = slices.Compact(slices.Sorted(slices.Values(append(ids, recorded...))))
	}
	queue := &Queue{Proposals: []Summary{}}
	var waiting []artifact.ID
	for _, id := range ids {
		view := v.viewOf(id)
		// A closed proposal stays in sight while it holds someone's edits, unless
		// a later version stands for it.
		if req.All || view.State.Open() || v.taken[id] && !latest(s, id).open() {
			queue.Proposals = append(queue.Proposals, view.Summary)
		}
		if view.waitsHere() && !req.Quick {
			waiting = append(waiting, id)
		}
	}
	stale := staleAmong(ctx, s, waiting)
	for i, proposal := range queue.Proposals {
		queue.Proposals[i].Stale = stale[proposal.ID]
	}
	queue.sort()
	return queue, nil
}

// sort puts the oldest first, but no proposal before the one that it builds on.
func (q *Queue) sort() {
	slices.SortStableFunc(q.Proposals, func(a, b Summary) int { return a.Time.Compare(b.Time) })
	unplaced := map[artifact.ID]Summary{}
	for _, proposal := range q.Proposals {
		unplaced[proposal.ID] = proposal
	}
	sorted := make([]Summary, 0, len(q.Proposals))
	var place func(artifact.ID)
	place = func(id artifact.ID) {
		if proposal, found := unplaced[id]; found {
			delete(unplaced, id)
			place(proposal.After)
			sorted = append(sorted, proposal)
		}
	}
	for _, proposal := range q.Proposals {
		place(proposal.ID)
	}
	q.Proposals = sorted
}

// waitsHere reports whether it is this working tree that the proposal has to fit.
func (v View) waitsHere() bool { return v.Here && (v.State == Pending || v.State == Approved) }

// Shown is an artifact whose content has been checked against its digests.
type Shown struct {
	Summary
	Message  string            `json:"message"`
	Changes  []artifact.Change `json:"changes"`
	Warnings []warn.Warning    `json:"warnings"`
	Since    *Since            `json:"since_approved,omitempty"`
	Diff     string            `json:"diff,omitempty"` // for the client to fill in
	Artifact *refs.Artifact    `json:"-"`
}

func show(ctx context.Context, s *dispatch.Session, req Target) (*Shown, error) {
	a, err := req.load(s)
	if err != nil {
		return nil, err
	}
	if err := s.Store.CheckPayload(a); err != nil {
		return nil, err
	}
	v, err := newViewer(s)
	if err != nil {
		return nil, err
	}
	warnings, err := warn.Scan(s.Store, a.Manifest)
	if err != nil {
		return nil, err
	}
	return &Shown{Warnings: warnings, Summary: v.view(a).Summary, Message: a.Message, Changes: a.Changes, Since: sinceApproved(ctx, s, a), Artifact: a}, nil
}

// Standing is where a proposal stands, and how its last or named transaction ended.
type Standing struct {
	View
	Latest   artifact.ID `json:"latest,omitempty"` // the last of its successors
	Feedback []Feedback  `json:"feedback,omitempty"`
	*Written
}

func status(ctx context.Context, s *dispatch.Session, req Target) (*Standing, error) {
	var named *Written
	if strings.HasPrefix(req.ID, refs.TransactionPrefix) {
		id, found, err := findTransaction(s, req.ID)
		if err != nil {
			return nil, err
		}
		req.ID, named = string(id), found
	}
	a, err := req.load(s)
	if fault.Is(err, fault.NotFound) {
		if heir := heirOf(s, req.ID); heir != "" {
			err = fault.New(fault.NotFound, "%s was superseded, and this clone does not keep it", req.ID).Next("see its latest version with 'neutron status %s'", heir.Short())
		}
	}
	if err != nil {
		return nil, err
	}
	v, err := newViewer(s)
	if err != nil {
		return nil, err
	}
	res := &Standing{View: v.view(a), Feedback: feedbackOn(s, a), Written: named}
	if res.waitsHere() {
		res.Stale = staleness(ctx, s, a)
	}
	if res.Successor != "" {
		res.Latest = latest(s, a.ID).id
	}
	for _, tx := range res.Transactions {
		if named == nil && (res.Written == nil || res.Status != apply.Applied) || named != nil && tx.ID == named.Transaction {
			res.Written = &Written{Transaction: tx.ID, Status: tx.Status}
		}
	}
	if res.Written != nil {
		if res.Invalidated = []artifact.Path{}; res.Status != apply.Untouched {
			res.Invalidated = a.Paths()
		}
	}
	return res, nil
}

// findTransaction looks in the ledger, then in the journal and the audit log,
// which also know of transactions that made no claim.
func findTransaction(s *dispatch.Session, prefix string) (artifact.ID, *Written, error) {
	claim, notFound := s.Snapshot.Transaction(prefix)
	if !fault.Is(notFound, fault.NotFound) {
		return claim.Artifact, &Written{Transaction: claim.Transaction}, notFound
	}
	if pending, _ := apply.FindPending(s.Store); pending != nil && strings.HasPrefix(string(pending.Transaction), prefix) {
		return pending.Artifact, &Written{Transaction: pending.Transaction, Status: apply.Unfinished}, nil
	}
	for event, err := range s.Store.Events() {
		if err != nil {
			return "", nil, err
		}
		if event.Artifact == "" || !strings.HasPrefix(string(event.Transaction), prefix) {
			continue
		}
		found := &Written{Transaction: event.Transaction, Status: apply.Untouched}
		if event.From == refs.PhaseApplying {
			done := map[string]apply.Status{Propose.Spec().Name: apply.Taken, Restore.Spec().Name: apply.Restored}[event.Operation]
			found.Status = cmp.Or(map[refs.Phase]apply.Status{refs.PhaseAudited: done, refs.PhaseRolledBack: apply.RolledBack}[event.To], apply.Unfinished)
		}
		return event.Artifact, found, nil
	}
	return "", nil, notFound
}

// Situation is the state of the checkout as a whole.
type Situation struct {
	Project    artifact.ProjectID  `json:"project"`
	Checkout   artifact.CheckoutID `json:"checkout"`
	Open       map[State]int       `json:"open"`
	Unfinished *Unfinished         `json:"unfinished,omitempty"`
	Problem    string              `json:"problem,omitempty"`
}

// Unfinished is a transaction that has a journal.
type Unfinished struct {
	Transaction refs.TransactionID `json:"transaction_id"`
	ID          artifact.ID        `json:"id"`
	Running     bool               `json:"running"`
}

// States returns the states that have open proposals, in a fixed order.
func (s *Situation) States() []State { return slices.Sorted(maps.Keys(s.Open)) }

func overview(ctx context.Context, s *dispatch.Session, _ struct{}) (*Situation, error) {
	queue, err := list(ctx, s, ListRequest{Quick: true})
	if err != nil {
		return nil, err
	}
	// This is where a checkout learns the id that others approve for.
	here, hereErr := checkout.Ensure(s.Repo)
	res := &Situation{Project: s.Policy.Project, Checkout: here.ID, Open: map[State]int{}}
	for _, proposal := range queue.Proposals {
		if proposal.State.Open() {
			res.Open[proposal.State]++
		}
	}
	pending, pendingErr := apply.FindPending(s.Store)
	if pending != nil {
		res.Unfinished = &Unfinished{pending.Transaction, pending.Artifact, pending.Running}
	}
	if err := cmp.Or(hereErr, pendingErr, checkLedger(s)); err != nil {
		res.Problem = err.Error()
	}
	return res, nil
}

// checkLedger refuses a ledger that has lost what this checkout wrote.
func checkLedger(s *dispatch.Session) error {
	here, err := checkout.Load(s.Repo)
	if err != nil {
		return err
	}
	// After the anchor, or an apply that runs beside us could seem to be lost.
	snap, err := s.Store.Snapshot()
	if err != nil {
		return err
	}
	return s.Keeper.Ledger(here.Anchor).Follow(snap)
}
