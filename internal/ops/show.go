package ops

import (
	"context"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/proposal/warn"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Show reads one proposal, with its content.
var Show = dispatch.Define(dispatch.Spec{Name: "show", Role: verify.Reader}, show)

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
