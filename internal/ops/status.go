package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// The operations that say where one proposal stands, and the whole checkout.
var (
	Status   = dispatch.Define(dispatch.Spec{Name: "status", Role: verify.Reader}, status)
	Overview = dispatch.Define(dispatch.Spec{Name: "status", Role: verify.Reader}, overview)
)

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
