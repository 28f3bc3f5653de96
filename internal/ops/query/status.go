package query

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// The operations that give the status of one proposal, and of the whole checkout.
var (
	Status   = ops.Query(ops.Spec{Name: "status", Role: verify.Reader, ForAgents: true}, status)
	Overview = ops.Query(ops.Spec{Name: "status", Role: verify.Reader, ForAgents: true}, overview)
)

// ProposalStatus is the state of a proposal, and how its last or named transaction ended.
type ProposalStatus struct {
	View
	Latest   artifact.ID `json:"latest,omitempty"` // the last of its successors
	Feedback []Feedback  `json:"feedback,omitempty"`
	*ops.Written
}

func status(ctx context.Context, c ops.Call, req ops.Target) (*ProposalStatus, error) {
	var named *ops.Written
	if strings.HasPrefix(req.ID, refs.TransactionPrefix) {
		id, found, err := findTransaction(c.Proposals.Snapshot, req.ID)
		if err != nil {
			return nil, err
		}
		req.ID, named = string(id), found
	}
	p, err := c.Proposals.Find(req.ID)
	if fault.Is(err, fault.NotFound) {
		if latest := c.Proposals.LatestSuccessor(req.ID); latest != "" {
			err = fault.New(fault.NotFound, "%s was superseded, and this clone does not keep it", req.ID).Next("see its latest version with 'neutron status %s'", latest.Short())
		}
	}
	if err != nil {
		return nil, err
	}
	v, err := newViewer(c)
	if err != nil {
		return nil, err
	}
	res := &ProposalStatus{View: v.view(p), Feedback: feedbackOn(c.Proposals, p.Artifact), Written: named}
	if res.waitsHere() {
		res.Stale = c.Proposals.StaleReason(ctx, p.Artifact)
	}
	if res.Successor != "" {
		res.Latest = c.Proposals.Latest(p.ID).ID
	}
	for _, tx := range res.Transactions {
		if named == nil && (res.Written == nil || res.Status != apply.Applied) || named != nil && tx.ID == named.Transaction {
			res.Written = &ops.Written{Transaction: tx.ID, Status: tx.Status}
		}
	}
	if res.Written != nil {
		if res.Invalidated = []artifact.Path{}; res.Status != apply.Untouched {
			res.Invalidated = p.Artifact.Paths()
		}
	}
	return res, nil
}

// findTransaction looks in the ledger, then in the journal and the audit log,
// which also know of transactions that made no claim.
func findTransaction(snap *refs.Snapshot, prefix string) (artifact.ID, *ops.Written, error) {
	claim, notFound := snap.Transaction(prefix)
	if !fault.Is(notFound, fault.NotFound) {
		return claim.Artifact, &ops.Written{Transaction: claim.Transaction}, notFound
	}
	if pending, _ := apply.FindPending(snap.Store()); pending != nil && strings.HasPrefix(string(pending.Transaction), prefix) {
		return pending.Artifact, &ops.Written{Transaction: pending.Transaction, Status: apply.Unfinished}, nil
	}
	for event, err := range snap.Store().Events() {
		if err != nil {
			return "", nil, err
		}
		if event.Artifact == "" || !strings.HasPrefix(string(event.Transaction), prefix) {
			continue
		}
		found := &ops.Written{Transaction: event.Transaction, Status: apply.Untouched}
		if event.From == refs.PhaseApplying {
			done := map[string]apply.Status{"propose": apply.Taken, "restore": apply.Restored}[event.Operation]
			found.Status = cmp.Or(map[refs.Phase]apply.Status{refs.PhaseAudited: done, refs.PhaseRolledBack: apply.RolledBack}[event.To], apply.Unfinished)
		}
		return event.Artifact, found, nil
	}
	return "", nil, notFound
}

// CheckoutStatus is the state of the checkout as a whole.
type CheckoutStatus struct {
	Project    artifact.ProjectID     `json:"project"`
	Checkout   artifact.CheckoutID    `json:"checkout"`
	Open       map[proposal.State]int `json:"open"`
	Unfinished *Unfinished            `json:"unfinished,omitempty"`
	Problem    string                 `json:"problem,omitempty"`
}

// Unfinished is a transaction that has a journal.
type Unfinished struct {
	Transaction refs.TransactionID `json:"transaction_id"`
	ID          artifact.ID        `json:"id"`
	Running     bool               `json:"running"`
}

// States returns the states that have open proposals, in a fixed order.
func (s *CheckoutStatus) States() []proposal.State { return slices.Sorted(maps.Keys(s.Open)) }

func overview(ctx context.Context, c ops.Call, _ struct{}) (*CheckoutStatus, error) {
	queue, err := list(ctx, c, ListRequest{Quick: true})
	if err != nil {
		return nil, err
	}
	// This is where a checkout learns the id that others approve for.
	here, hereErr := checkout.Ensure(c.Repo)
	res := &CheckoutStatus{Project: c.Policy.Project, Checkout: here.ID, Open: map[proposal.State]int{}}
	for _, listed := range queue.Proposals {
		if listed.State.Open() {
			res.Open[listed.State]++
		}
	}
	pending, pendingErr := apply.FindPending(c.Store)
	if pending != nil {
		res.Unfinished = &Unfinished{pending.Transaction, pending.Artifact, pending.Running}
	}
	if err := cmp.Or(hereErr, pendingErr, c.CheckLedger()); err != nil {
		res.Problem = err.Error()
	}
	return res, nil
}

// Feedback is what a reviewer has told the proposer.
type Feedback struct {
	Kind     refs.Kind        `json:"kind"`     // a comment or a rejection
	Proposal artifact.ID      `json:"proposal"` // the version that it was said of
	By       verify.Principal `json:"by"`
	Time     time.Time        `json:"time"`
	Path     artifact.Path    `json:"path,omitempty"`
	Line     int              `json:"line,omitempty"`
	Message  string           `json:"message"`
}

// feedbackOn returns what reviewers have said of a and of the versions before
// it, oldest first. Agents act on it, so only notes signed by a maintainer count.
func feedbackOn(set proposal.Set, a *refs.Artifact) []Feedback {
	var all []Feedback
	for _, id := range slices.Backward(append([]artifact.ID{a.ID}, set.EarlierVersions(a)...)) {
		for _, note := range set.Get(id).Notes {
			if (note.Kind == refs.Comment || note.Kind == refs.Rejection) && set.Policy.ByReviewer(id, note) {
				by, _ := set.Policy.Owner(note.Key())
				all = append(all, Feedback{note.Kind, id, by, note.Time, note.Path, note.Line, note.Message})
			}
		}
	}
	return all
}
