package query

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Overview gives the status of the whole checkout.
var Overview = ops.Query(ops.Spec{Name: "status", Role: verify.Reader, ForAgents: true}, overview)

// CheckoutStatus is the state of the checkout as a whole.
type CheckoutStatus struct {
	Project    artifact.ProjectID     `json:"project"`
	Checkout   artifact.CheckoutID    `json:"checkout"`
	Open       map[proposal.State]int `json:"open"`
	Landable   int                    `json:"-"` // as far as can be told without the working tree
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
		if listed.Landable() {
			res.Landable++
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
