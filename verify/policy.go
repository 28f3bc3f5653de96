package verify

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/crypto/ssh"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify/internal/landing"
)

// PolicyPath is where a project keeps its policy.
const PolicyPath = landing.PolicyPath

// Role is what a principal may do. Each role includes those before it.
type Role string

// The roles, weakest first.
const (
	Reader     Role = "reader"
	Proposer   Role = "proposer"
	Developer  Role = "developer"
	Maintainer Role = "maintainer"
	Admin      Role = "admin"
)

var roles = []Role{Reader, Proposer, Developer, Maintainer, Admin}

// Includes reports whether r may do all that other may.
func (r Role) Includes(other Role) bool {
	return slices.Contains(roles, other) && slices.Index(roles, r) >= slices.Index(roles, other)
}

// Principal is a person in the policy, named by an email address.
type Principal string

// Promoter says who may turn an agent's pending lease into a live one.
type Promoter string

// The values of gate.promote.
const (
	PromoteAgent Promoter = "agent"
	PromoteHuman Promoter = "human"
	PromoteNever Promoter = "never"
)

// Policy is a parsed and validated policy file.
type Policy struct {
	Project     artifact.ProjectID
	Digest      artifact.Digest // of the file's bytes
	Blob        artifact.ObjectID
	Bind        artifact.Binding
	ApprovalTTL time.Duration // the default and the longest lifetime of an approval
	DefaultRole Role          // of anyone not listed
	Governed    []string      // the patterns of the paths where commits need receipts
	Retention   time.Duration // of audit events; zero keeps all
	Promote     Promoter      // who turns an agent's pending lease into a live one
	Unleased    []string      // further tool names that need no lease

	roles    map[Principal]Role
	owners   map[refs.Fingerprint]Principal
	rules    []Requirement
	governed globs
}

// Requirement is one condition on a change's approvals. A person counts once in each.
type Requirement struct {
	Source    string      `json:"source"` // "defaults", "policy" or "rule N"
	Paths     []string    `json:"paths,omitempty"`
	Approvals int         `json:"approvals"`
	From      []Principal `json:"from"`
	Presence  bool        `json:"require_presence"`

	globs globs
	path  artifact.Path // the changed path that matched Paths
}

// Member is one principal of the policy.
type Member struct {
	Principal Principal          `json:"principal"`
	Role      Role               `json:"role"`
	Keys      []refs.Fingerprint `json:"keys"`
}

// Members returns the principals, sorted by name.
func (p *Policy) Members() []Member {
	var members []Member
	for _, who := range slices.Sorted(maps.Keys(p.roles)) {
		keys := slices.DeleteFunc(slices.Sorted(maps.Keys(p.owners)), func(key refs.Fingerprint) bool { return p.owners[key] != who })
		members = append(members, Member{who, p.roles[who], keys})
	}
	return members
}

// Rules returns every requirement that the policy has.
func (p *Policy) Rules() []Requirement { return slices.Clone(p.rules) }

// Requirements returns every requirement that a change to the given paths must meet.
func (p *Policy) Requirements(paths []artifact.Path) []Requirement {
	var needs []Requirement
	for _, need := range p.rules {
		if i := slices.IndexFunc(paths, need.globs.match); i >= 0 {
			need.path = paths[i]
		} else if need.globs != nil {
			continue
		}
		needs = append(needs, need)
	}
	return needs
}

// Owner returns whose key this is and their role, or "" if it is not listed.
func (p *Policy) Owner(key refs.Fingerprint) (Principal, Role) {
	owner := p.owners[key]
	return owner, p.roles[owner]
}

// Lists reports whether a key belongs to anyone in the policy.
func (p *Policy) Lists(key ssh.PublicKey) bool { return p.owners[refs.FingerprintOf(key)] != "" }

// RoleOf returns the role of a principal whose identity is proven.
func (p *Policy) RoleOf(name Principal) Role { return cmp.Or(p.roles[name], p.DefaultRole) }

// ClaimedRole returns the role of a principal whose identity is not proven. It is never
// above Proposer.
func (p *Policy) ClaimedRole(name Principal) Role {
	if role := p.RoleOf(name); !role.Includes(Proposer) {
		return role
	}
	return Proposer
}

// Admins returns the principals who can change the policy.
func (p *Policy) Admins() []Principal { return p.withRole(Admin) }

// withRole returns the principals with a key and at least the given role.
func (p *Policy) withRole(role Role) []Principal {
	people := slices.Compact(slices.Sorted(maps.Values(p.owners)))
	return slices.DeleteFunc(people, func(who Principal) bool { return !p.roles[who].Includes(role) })
}

// Governs reports whether a commit's change to path needs a receipt.
func (p *Policy) Governs(path artifact.Path) bool {
	return slices.Contains(p.governed, "**") || isPolicy(path) || p.governed.match(path)
}

func isPolicy(path artifact.Path) bool { return path.Folded() == string(PolicyPath) }

// globs are patterns that ignore case and Unicode normalization. Otherwise another spelling
// of a path could avoid a rule and still name the same file.
type globs []string

// match also accepts a path below a directory that a pattern names.
func (g globs) match(path artifact.Path) bool {
	folded := strings.ToValidUTF8(path.Folded(), "\uFFFD")
	return slices.ContainsFunc(g, func(pattern string) bool {
		return pattern == "**" || doublestar.MatchUnvalidated(pattern, folded) || doublestar.MatchUnvalidated(pattern+"/**", folded)
	})
}
