package query

import (
	"context"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/warn"
	"github.com/neutron/neutron/internal/signing"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Show reads one proposal and checks its content, which takes seconds for a large
// one. Manifest reads only what it declares.
var (
	Show     = ops.Query(showing, show)
	Manifest = ops.Query(showing, manifest)
)

var showing = ops.Spec{Name: "show", Role: verify.Reader, ForAgents: true}

// Shown is an artifact whose content has been checked against its digests.
type Shown struct {
	Summary
	Message  string              `json:"message"`
	Changes  []artifact.Change   `json:"changes"`
	Warnings []warn.Warning      `json:"warnings"`
	Since    *proposal.Interdiff `json:"since_approved,omitempty"`
	Diff     string              `json:"diff,omitempty"` // for the client to fill in
	Manifest *artifact.Manifest  `json:"-"`
}

func show(ctx context.Context, c ops.Call, req ops.Target) (*Shown, error) {
	a, err := c.Proposals.Load(req.ID)
	if err != nil {
		return nil, err
	}
	if err := c.Store.CheckPayload(a); err != nil {
		return nil, err
	}
	v, err := newViewer(c)
	if err != nil {
		return nil, err
	}
	warnings, err := warn.Scan(c.Store, a.Manifest)
	if err != nil {
		return nil, err
	}
	shown := &Shown{Warnings: warnings, Summary: v.view(c.Proposals.Of(a)).Summary, Message: a.Message, Changes: a.Changes, Manifest: a.Manifest}
	if a.Supersedes != "" {
		shown.Since = c.Proposals.SinceApproved(ctx, keyOwner(ctx, c), a)
	}
	return shown, nil
}

func manifest(_ context.Context, c ops.Call, req ops.Target) (*artifact.Manifest, error) {
	a, err := c.Proposals.Load(req.ID)
	if err != nil {
		return nil, err
	}
	return a.Manifest, nil
}

// keyOwner returns the owner of the key that the caller would sign with, or "".
func keyOwner(ctx context.Context, c ops.Call) (owner verify.Principal) {
	if c.IsAgent() {
		return ""
	}
	if key, err := signing.Find(ctx, c.Repo, c.Policy.Lists); err == nil {
		owner, _ = c.Policy.Owner(refs.FingerprintOf(key.Public))
	}
	return owner
}
