package ops

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/proposal/warn"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// ApproveRequest asks for the caller's signature on an artifact.
type ApproveRequest struct {
	Target
	TTL  time.Duration // zero for the policy's
	Here bool
	For  string // a checkout id, or a prefix of one that this clone knows
	// Confirm shows the review to a person. It returns nil if they agree.
	Confirm func(Review) error `json:"-"`
}

// Validate checks the options that need no repository.
func (r ApproveRequest) Validate() error {
	switch {
	case r.Here && r.For != "":
		return fault.New(fault.InvalidInput, "an approval is for one checkout").Next("give --here or --for, not both")
	case r.TTL != 0 && r.TTL < time.Second:
		return fault.New(fault.InvalidInput, "--ttl %s is too short", r.TTL).Next("give a second or more, such as --ttl 30m")
	}
	return nil
}

// Review is what a person is about to sign.
type Review struct {
	Artifact *refs.Artifact
	Approver verify.Principal
	Checkout artifact.CheckoutID
	Here     bool
	TTL      time.Duration
	Stale    string      // why it could not be applied here now, if so
	After    artifact.ID // the proposal that has to be applied first
	Warnings []warn.Warning
	Since    *Since // nil unless the approver has approved an earlier version
}

// Reviewed is what an approver was told beside the diff.
type Reviewed struct {
	Warnings []warn.Warning `json:"warnings,omitzero"`
	Since    *Since         `json:"since_approved,omitempty"`
	Stale    string         `json:"stale,omitempty"`
}

func approve(ctx context.Context, s *dispatch.Session, req ApproveRequest) (*Decided, error) {
	a, err := req.loadOpen(s)
	if err != nil {
		return nil, err
	}
	if err := s.Policy.CheckPolicyChange(s.Store, a.Changes); err != nil {
		return nil, err
	}
	review := Review{Artifact: a, Approver: s.Principal, TTL: cmp.Or(req.TTL, s.Policy.ApprovalTTL).Truncate(time.Second)}
	if review.TTL > s.Policy.ApprovalTTL {
		return nil, fault.New(fault.InvalidInput, "--ttl %s is longer than the policy's approval_ttl of %s", review.TTL, s.Policy.ApprovalTTL).
			Next("give a shorter time, or ask an admin to raise approval_ttl")
	}
	here, err := checkout.Ensure(s.Repo)
	if err != nil {
		return nil, err
	}
	if review.Checkout, err = req.checkout(a.Checkout, here.ID); err != nil {
		return nil, err
	}
	if review.Here = review.Checkout == here.ID; review.Here {
		review.Stale = staleness(ctx, s, a)
	}
	if review.Warnings, err = warn.Scan(s.Store, a.Manifest); err != nil {
		return nil, err
	}
	if a.Predecessor != "" && !versionOf(s, a.Predecessor).applied {
		review.After = a.Predecessor
	}
	review.Since = sinceApproved(ctx, s, a)
	if err := req.Confirm(review); err != nil {
		return nil, err
	}
	// A review takes a while, and someone may have ended the proposal meanwhile.
	if s.Snapshot, err = s.Store.Snapshot(); err != nil {
		return nil, err
	}
	if err := requireOpen(s, a); err != nil {
		return nil, err
	}
	now := time.Now().Truncate(time.Second)
	res, err := addNote(ctx, s, a, refs.Note{
		Kind: refs.Approval, Time: now, Expires: now.Add(review.TTL), Policy: s.Policy.Digest, Checkout: review.Checkout,
	})
	if err == nil {
		res.Reviewed = Reviewed{review.Warnings, review.Since, review.Stale}
	}
	return res, err
}

func (r ApproveRequest) checkout(proposers, here artifact.CheckoutID) (artifact.CheckoutID, error) {
	if r.Here {
		return here, nil
	} else if r.For == "" {
		return proposers, nil
	}
	if id, err := record.Digest[artifact.CheckoutID](r.For); err == nil {
		return id, nil
	}
	known := slices.DeleteFunc(slices.Compact([]artifact.CheckoutID{proposers, here}), func(id artifact.CheckoutID) bool {
		return !strings.HasPrefix(string(id), r.For)
	})
	if len(known) != 1 {
		return "", fault.New(fault.InvalidInput, "%q is not a checkout id", r.For).
			Next("run 'neutron status' in that checkout, and give all 64 digits")
	}
	return known[0], nil
}
