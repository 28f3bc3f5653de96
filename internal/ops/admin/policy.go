package admin

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/proposal/submit"
	"github.com/neutron/neutron/internal/signing"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/verify"
)

// The operations that propose a change to the policy.
var (
	AddPrincipal    = ops.Mutation(ops.Spec{Name: "policy add", Role: verify.Proposer}, addPrincipal)
	RemovePrincipal = ops.Mutation(ops.Spec{Name: "policy remove", Role: verify.Proposer}, removePrincipal)
)

// PrincipalRequest changes one principal. Each key is public text or a file.
type PrincipalRequest struct {
	Principal verify.Principal
	Role      verify.Role
	Keys      []string
	Message   string
}

func addPrincipal(ctx context.Context, c ops.Call, req PrincipalRequest) (*ops.Proposed, ops.Effect, error) {
	subject := fmt.Sprintf("Add %s to the policy", req.Principal)
	for _, member := range c.Policy.Members() {
		if member.Principal == req.Principal {
			subject = fmt.Sprintf("Change the role or keys of %s", req.Principal)
		}
	}
	return proposePolicy(ctx, c, req, subject, func(text []byte, keys []string) ([]byte, error) {
		return verify.AddPrincipal(text, req.Principal, req.Role, keys)
	})
}

func removePrincipal(ctx context.Context, c ops.Call, req PrincipalRequest) (*ops.Proposed, ops.Effect, error) {
	subject := fmt.Sprintf("Remove %s from the policy", req.Principal)
	if len(req.Keys) > 0 {
		subject = fmt.Sprintf("Remove a key of %s", req.Principal)
	}
	return proposePolicy(ctx, c, req, subject, func(text []byte, keys []string) ([]byte, error) {
		return verify.RemovePrincipal(text, req.Principal, keys)
	})
}

func proposePolicy(ctx context.Context, c ops.Call, req PrincipalRequest, subject string, edit func([]byte, []string) ([]byte, error)) (_ *ops.Proposed, did ops.Effect, err error) {
	var keys []string
	for _, named := range req.Keys {
		key, err := chooseKey(ctx, c.Repo, named, nil)
		if err != nil {
			return nil, did, fault.From(err).Next("give --key a .pub file, or the text of one")
		}
		keys = append(keys, signing.FormatPublicKey(key.Public))
	}
	tree, err := worktree.Open(ctx, c.Repo, artifact.BindPaths)
	if err != nil {
		return nil, did, err
	}
	if now, err := tree.Observe(ctx, []artifact.Path{verify.PolicyPath}); err != nil {
		return nil, did, err
	} else if now[verify.PolicyPath].ID != c.Policy.Blob {
		return nil, did, fault.New(fault.ProjectStateMismatch, "%s has uncommitted changes", verify.PolicyPath).
			Next("commit them if they were applied; otherwise propose or discard them first")
	}
	text, err := c.Repo.ReadBlob(c.Policy.Blob, artifact.MaxFileBytes)
	if err == nil {
		text, err = edit(text, keys)
	}
	if err != nil {
		return nil, did, err
	}
	read := func(r *intake.Reader) ([]artifact.Change, error) {
		return r.Files(ctx, []string{string(verify.PolicyPath) + "=-"}, nil, bytes.NewReader(text))
	}
	return ops.Submitted(c.Author().Propose(ctx, submit.Intent{Message: cmp.Or(req.Message, subject)}, submit.Source{Read: read}))
}
