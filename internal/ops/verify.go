package ops

import (
	"context"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Verifying commits needs no role: the policy is the range's own, not HEAD's.
var (
	VerifyRange   = dispatch.Define(dispatch.Spec{Name: "verify"}, verifyRange)
	VerifyStaged  = dispatch.Define(dispatch.Spec{Name: "verify"}, verifyStaged)
	VerifyReceipt = dispatch.Define(dispatch.Spec{Name: "verify", Role: verify.Reader, Inert: true}, verifyReceipt)
)

// RangeRequest names commits as "BASE..HEAD", or as one revision for all its
// history. Empty means what is ahead of the upstream, or else all of HEAD's.
type RangeRequest struct {
	Range  string
	Strict bool
}

// Validate keeps an unset variable in a script from making a range that passes.
func (r RangeRequest) Validate() error {
	if r.Range != "" && (strings.Trim(r.Range, ".") == "" || strings.HasPrefix(r.Range, "..")) {
		return fault.New(fault.InvalidInput, "the range %q has no base", r.Range).Next("give BASE..HEAD, or no argument")
	}
	return nil
}

// RangeResult is the report on a range.
type RangeResult struct {
	Base artifact.ObjectID `json:"base,omitempty"`
	Head artifact.ObjectID `json:"head,omitempty"`
	*verify.Report
}

func verifyRange(ctx context.Context, s *dispatch.Session, req RangeRequest) (*RangeResult, error) {
	base, head, err := resolveRange(s.Repo, req.Range)
	if err != nil {
		return nil, err
	}
	if req.Range == "" && base == head && s.Repo.Shallow {
		return nil, fault.New(fault.HistoryIncomplete, "this shallow clone has nothing ahead of its upstream, so there is nothing to verify").
			Next("run 'git fetch --unshallow', fetch the target branch, and give the range: neutron verify TARGET..HEAD")
	}
	check := verify.Range
	if req.Strict {
		check = verify.RangeStrict
	}
	report, err := check(ctx, s.Store, base, head)
	if report == nil {
		return nil, err
	}
	return &RangeResult{base, head, report}, err
}

func verifyStaged(ctx context.Context, s *dispatch.Session, _ struct{}) (*RangeResult, error) {
	report, err := verify.Staged(ctx, s.Store)
	if report == nil {
		return nil, err
	}
	return &RangeResult{Base: s.Head.ID, Report: report}, err
}

func resolveRange(repo *git.Repo, text string) (base, head artifact.ObjectID, err error) {
	left, right, isRange := git.CutRange(text)
	switch {
	case text == "":
		right = "HEAD"
		base, err = repo.Resolve("@{upstream}")
	case isRange:
		base, err = repo.NeedCommit(left)
	}
	if err == nil {
		head, err = repo.NeedCommit(right)
	}
	return base, head, err
}

// ReceiptResult is a receipt that stands and matches the working tree.
type ReceiptResult struct {
	ID          artifact.ID        `json:"id"`
	Transaction refs.TransactionID `json:"transaction_id"`
	Approvers   []verify.Principal `json:"approvers"`
	Applier     verify.Principal   `json:"applier"`
	Paths       []artifact.Path    `json:"paths"`
}

func verifyReceipt(ctx context.Context, s *dispatch.Session, req Target) (*ReceiptResult, error) {
	a, err := req.load(s)
	if err != nil {
		return nil, err
	}
	receipt, approvers, err := s.Policy.Receipt(s.Snapshot, a.ID)
	if err != nil {
		return nil, err
	}
	if err := verify.WorkingTree(ctx, s.Store, a); err != nil {
		return nil, err
	}
	applier, _ := s.Policy.Owner(receipt.Key())
	return &ReceiptResult{a.ID, receipt.Transaction, approvers, applier, a.Paths()}, nil
}
