package ops

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/neutron/neutron/internal/agent/mcp/bearer"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/verify"
)

// The operations on bearer tokens.
var (
	MintToken  = dispatch.Define(dispatch.Spec{Name: "mcp token", Role: verify.Admin, Mutates: true}, mintToken)
	CheckToken = dispatch.Define(dispatch.Spec{Name: "mcp", Role: verify.Reader, Inert: true}, checkToken)
)

const (
	defaultTokenLife  = 24 * time.Hour
	maxPrincipalBytes = 254 // as for an email address
)

// CheckPrincipal refuses a name that would not read as one in a log.
func CheckPrincipal(name verify.Principal) error {
	text := string(name)
	if text == "" || len(text) > maxPrincipalBytes || text != strings.TrimSpace(text) || text != safetext.Line(text) {
		return fault.New(fault.InvalidInput, "a principal's name is 1 to %d bytes of visible text", maxPrincipalBytes).
			Next("give a name such as bot@example.com")
	}
	return nil
}

// TokenRequest asks for a token in someone's name.
type TokenRequest struct {
	Subject verify.Principal
	TTL     time.Duration // zero for the default
}

// Validate checks the name and the lifetime.
func (r TokenRequest) Validate() error {
	if r.TTL != 0 && (r.TTL < time.Second || r.TTL > bearer.MaxLife) {
		return fault.New(fault.InvalidInput, "a token cannot last %s", r.TTL).Next("give a --ttl from 1s to %s", safetext.Duration(bearer.MaxLife))
	}
	return CheckPrincipal(r.Subject)
}

// Minted is a new token. Neutron keeps no copy.
type Minted struct {
	Token     bearer.Token     `json:"token"`
	Principal verify.Principal `json:"principal"`
	Role      verify.Role      `json:"role"` // under today's policy
	Expires   time.Time        `json:"expires"`
}

func mintToken(ctx context.Context, s *dispatch.Session, req TokenRequest) (*Minted, error) {
	now := time.Now().UTC().Truncate(time.Second)
	expires := now.Add(cmp.Or(req.TTL, defaultTokenLife)).Truncate(time.Second)
	token, err := bearer.Mint(ctx, s.Signer, bearer.Grant{Subject: req.Subject, Project: s.Policy.Project, Issued: now, Expires: expires})
	if err != nil {
		return nil, err
	}
	// The signing program may have used another key than the one it was given.
	if _, err := token.Check(s.Policy, now); err != nil {
		return nil, fault.New(fault.SigningFailed, "the signature does not count: %w", err).Next("check user.signingkey and gpg.ssh.program")
	}
	return &Minted{token, req.Subject, s.Policy.RoleOf(req.Subject), expires}, nil
}

// Presented is a token that a client sent.
type Presented struct {
	Token bearer.Token `json:"-"`
}

func checkToken(_ context.Context, s *dispatch.Session, req Presented) (verify.Principal, error) {
	subject, err := req.Token.Check(s.Policy, time.Now())
	if err != nil {
		return "", fault.New(fault.CapabilityDenied, "%w", err).Next("ask an admin for a new one from 'neutron mcp token'")
	}
	return subject, nil
}
