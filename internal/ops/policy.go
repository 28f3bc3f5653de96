package ops

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/signing"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/verify"
)

// The operations on the policy. Checking a file needs no role, so that a broken
// policy can be mended.
var (
	ShowPolicy      = dispatch.Define(dispatch.Spec{Name: "policy show", Role: verify.Reader}, showPolicy)
	ExplainPath     = dispatch.Define(dispatch.Spec{Name: "policy explain", Role: verify.Reader}, explainPath)
	CheckPolicy     = dispatch.Define(dispatch.Spec{Name: "policy check"}, checkPolicy)
	AddPrincipal    = dispatch.Define(dispatch.Spec{Name: "policy add", Role: verify.Proposer, Mutates: true}, addPrincipal)
	RemovePrincipal = dispatch.Define(dispatch.Spec{Name: "policy remove", Role: verify.Proposer, Mutates: true}, removePrincipal)
)

// PolicyView is a policy with its defaults filled in.
type PolicyView struct {
	Project       artifact.ProjectID   `json:"project"`
	Digest        artifact.Digest      `json:"policy_digest"`
	DefaultRole   verify.Role          `json:"default_role"`
	ApprovalTTL   string               `json:"approval_ttl"`
	Bind          artifact.Binding     `json:"bind"`
	Governed      []string             `json:"verify_paths"`
	RetentionDays int                  `json:"retention_days"`
	Principals    []verify.Member      `json:"principals"`
	Requirements  []verify.Requirement `json:"requirements"`
}

func viewPolicy(p *verify.Policy) *PolicyView {
	return &PolicyView{
		p.Project, p.Digest, p.DefaultRole, safetext.Duration(p.ApprovalTTL), p.Bind, p.Governed, int(p.Retention.Hours() / 24), p.Members(), p.Rules(),
	}
}

func showPolicy(_ context.Context, s *dispatch.Session, _ struct{}) (*PolicyView, error) {
	return viewPolicy(s.Policy), nil
}

// PathRequest names a path from the root, or from here if it starts with "./".
type PathRequest struct{ Path string }

// PathRules is what a change to one path needs.
type PathRules struct {
	Path         artifact.Path        `json:"path"`
	Governed     bool                 `json:"governed"` // commits need receipts for it
	Requirements []verify.Requirement `json:"requirements"`
}

func explainPath(_ context.Context, s *dispatch.Session, req PathRequest) (*PathRules, error) {
	name, _ := intake.FromRoot(s.Repo, strings.TrimSuffix(filepath.ToSlash(req.Path), "/"))
	path, err := artifact.ParsePath(name)
	if err != nil {
		return nil, err
	}
	return &PathRules{path, s.Policy.Governs(path), s.Policy.Requirements([]artifact.Path{path})}, nil
}

// FileRequest names a policy file; empty means the working tree's.
type FileRequest struct{ File string }

func checkPolicy(_ context.Context, s *dispatch.Session, req FileRequest) (*PolicyView, error) {
	if req.File == "" {
		if err := s.Repo.NeedWorkTree(); err != nil {
			return nil, err
		}
		req.File = filepath.Join(s.Repo.Root, string(verify.PolicyPath))
	}
	file, err := os.Open(req.File)
	var text []byte
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, 2<<20)) // enough to be refused as too long
	}
	if err != nil {
		return nil, fault.New(fault.NotFound, "cannot read the policy: %w", err).Next("name a policy file, or run 'neutron init'")
	}
	policy, err := verify.ParsePolicy(text)
	if err != nil {
		return nil, err
	}
	return viewPolicy(policy), nil
}

// PrincipalRequest changes one principal. Each key is public text or a file.
type PrincipalRequest struct {
	Principal verify.Principal
	Role      verify.Role
	Keys      []string
	Message   string
}

func addPrincipal(ctx context.Context, s *dispatch.Session, req PrincipalRequest) (*Proposed, error) {
	subject := fmt.Sprintf("Add %s to the policy", req.Principal)
	for _, member := range s.Policy.Members() {
		if member.Principal == req.Principal {
			subject = fmt.Sprintf("Change the role or keys of %s", req.Principal)
		}
	}
	return proposePolicy(ctx, s, req, subject, func(text []byte, keys []string) ([]byte, error) {
		return verify.AddPrincipal(text, req.Principal, req.Role, keys)
	})
}

func removePrincipal(ctx context.Context, s *dispatch.Session, req PrincipalRequest) (*Proposed, error) {
	subject := fmt.Sprintf("Remove %s from the policy", req.Principal)
	if len(req.Keys) > 0 {
		subject = fmt.Sprintf("Remove a key of %s", req.Principal)
	}
	return proposePolicy(ctx, s, req, subject, func(text []byte, keys []string) ([]byte, error) {
		return verify.RemovePrincipal(text, req.Principal, keys)
	})
}

func proposePolicy(ctx context.Context, s *dispatch.Session, req PrincipalRequest, subject string, edit func([]byte, []string) ([]byte, error)) (*Proposed, error) {
	var keys []string
	for _, named := range req.Keys {
		key, err := chooseKey(ctx, s.Repo, named, nil)
		if err != nil {
			return nil, fault.From(err).Next("give --key a .pub file, or the text of one")
		}
		keys = append(keys, signing.FormatPublicKey(key.Public))
	}
	tree, err := worktree.Open(ctx, s.Repo, artifact.BindPaths)
	if err != nil {
		return nil, err
	}
	if now, err := tree.Observe(ctx, []artifact.Path{verify.PolicyPath}); err != nil {
		return nil, err
	} else if now[verify.PolicyPath].ID != s.Policy.Blob {
		return nil, fault.New(fault.ProjectStateMismatch, "%s has uncommitted changes", verify.PolicyPath).
			Next("commit them if they were applied; otherwise propose or discard them first")
	}
	text, err := s.Repo.ReadBlob(s.Policy.Blob, artifact.MaxFileBytes)
	if err == nil {
		text, err = edit(text, keys)
	}
	if err != nil {
		return nil, err
	}
	if req.Message != "" {
		subject = req.Message
	}
	return propose(ctx, s, ProposeRequest{Intent: Intent{Message: subject}, Set: []string{string(verify.PolicyPath) + "=-"}, Stdin: bytes.NewReader(text)})
}
