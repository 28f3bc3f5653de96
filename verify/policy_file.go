package verify

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/pelletier/go-toml/v2"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/signing"
	"github.com/neutron/neutron/internal/sys/bom"
	"github.com/neutron/neutron/refs"
)

const (
	policyVersion  = 1
	maxPolicyBytes = 1 << 20
)

// policyFile mirrors the TOML. Fields start out with their defaults.
type policyFile struct {
	Version  int    `toml:"version"`
	Project  string `toml:"project"`
	Defaults struct {
		Role        Role             `toml:"role"`
		Approvals   int              `toml:"approvals"`
		ApprovalTTL string           `toml:"approval_ttl"`
		Bind        artifact.Binding `toml:"bind"`
	} `toml:"defaults"`
	Principals map[string]principalEntry `toml:"principal"`
	Rules      []struct {
		Paths           []string     `toml:"paths"`
		Approvals       *int         `toml:"approvals"`
		From            *[]Principal `toml:"from"`
		RequirePresence bool         `toml:"require_presence"`
	} `toml:"rule"`
	Verify struct {
		Paths []string `toml:"paths"`
	} `toml:"verify"`
	Audit struct {
		RetentionDays uint16 `toml:"retention_days"`
	} `toml:"audit"`
	Gate struct {
		Promote string   `toml:"promote"`
		Allow   []string `toml:"allow"`
	} `toml:"gate"`
}

type principalEntry struct {
	Role Role     `toml:"role"`
	Keys []string `toml:"keys"`
}

// ParsePolicy reads a policy file. It refuses unknown keys, and any policy
// that nobody could satisfy or change.
func ParsePolicy(data []byte) (*Policy, error) {
	if len(data) > maxPolicyBytes {
		return nil, errPolicyTooLarge
	}
	file, err := decodePolicy(data)
	if file.Version > policyVersion {
		return nil, fault.New(fault.UnsupportedRepository, "%s has version %d, and this neutron reads up to version %d",
			PolicyPath, file.Version, policyVersion).Next("upgrade neutron")
	}
	policy := &Policy{Digest: artifact.Sum(data), Blob: git.BlobID(data)}
	for _, read := range []func(*policyFile) error{policy.readSettings, policy.readPrincipals, policy.readRules} {
		if err == nil {
			err = read(file)
		}
	}
	if err != nil {
		return nil, fault.New(fault.InvalidInput, "%s: %w", PolicyPath, err).Next("correct the file; docs/policy.md lists its keys")
	}
	return policy, nil
}

var errPolicyTooLarge = fault.New(fault.LimitExceeded, "%s is over the limit of 1 MiB", PolicyPath).Next("shorten it")

func decodePolicy(data []byte) (*policyFile, error) {
	file := &policyFile{}
	file.Defaults.Role, file.Defaults.Approvals = Proposer, 1
	file.Defaults.ApprovalTTL, file.Defaults.Bind = "24h", artifact.BindTree
	file.Verify.Paths, file.Gate.Promote = []string{"**"}, "agent"
	file.Audit.RetentionDays = 90
	if bytes.IndexByte(data, 0) >= 0 {
		return file, errors.New("it is saved as UTF-16 or UTF-32, or is not text; save it as UTF-8")
	}
	data = bom.Trim(data)
	err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(file)
	if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := strict.Errors[0].Position()
		return file, fmt.Errorf("line %d: unknown key %q", line, strings.Join(strict.Errors[0].Key(), "."))
	}
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return file, fmt.Errorf("line %d: %s", line, strings.TrimPrefix(syntax.Error(), "toml: "))
	}
	return file, err
}

func (p *Policy) readSettings(file *policyFile) (err error) {
	if file.Version != policyVersion {
		return fmt.Errorf("version must be %d", policyVersion)
	}
	if p.Project, err = record.Nonce[artifact.ProjectID](file.Project); err != nil {
		return fmt.Errorf("project: %w", err)
	}
	if p.DefaultRole, err = record.OneOf(Reader, Proposer)(string(file.Defaults.Role)); err != nil {
		return fmt.Errorf("defaults.role: %w; a higher role needs a key", err)
	}
	if p.Bind, err = record.OneOf(artifact.BindTree, artifact.BindPaths)(string(file.Defaults.Bind)); err != nil {
		return fmt.Errorf("defaults.bind: %w", err)
	}
	if p.ApprovalTTL, err = time.ParseDuration(file.Defaults.ApprovalTTL); err != nil || p.ApprovalTTL < time.Second {
		return fmt.Errorf(`defaults.approval_ttl: %q is not a duration such as "30m" or "168h"`, file.Defaults.ApprovalTTL)
	}
	if p.Promote, err = record.OneOf(PromoteAgent, PromoteHuman, PromoteNever)(file.Gate.Promote); err != nil {
		return fmt.Errorf("gate.promote: %w", err)
	}
	p.Unleased = file.Gate.Allow
	p.Governed, p.Retention = file.Verify.Paths, time.Duration(file.Audit.RetentionDays)*24*time.Hour
	if p.governed, err = parseGlobs(file.Verify.Paths); err != nil {
		return fmt.Errorf("verify.paths: %w", err)
	}
	return nil
}

func (p *Policy) readPrincipals(file *policyFile) (err error) {
	p.roles, p.owners = map[Principal]Role{}, map[refs.Fingerprint]Principal{}
	for _, name := range slices.Sorted(maps.Keys(file.Principals)) {
		who, entry := Principal(name), file.Principals[name]
		if name == "" {
			return errors.New("a principal has no name")
		}
		if p.roles[who], err = record.OneOf(roles...)(string(entry.Role)); err != nil {
			return fmt.Errorf("principal %q: role: %w", who, err)
		}
		for i, text := range entry.Keys {
			key, err := signing.ParsePublicKey(text)
			if err != nil {
				return fmt.Errorf("principal %q: key %d: %w", who, i+1, err)
			}
			fingerprint := refs.FingerprintOf(key)
			if other := cmp.Or(p.owners[fingerprint], who); other != who {
				return fmt.Errorf("%q and %q share the key %s, so one person could approve twice", other, who, fingerprint)
			}
			p.owners[fingerprint] = who
		}
	}
	if len(p.withRole(Admin)) == 0 {
		return errors.New("no admin has a key, so nobody could change this policy")
	}
	return nil
}

func (p *Policy) readRules(file *policyFile) (err error) {
	approvers := p.withRole(Maintainer)
	p.rules = []Requirement{
		{Source: "defaults", Approvals: file.Defaults.Approvals, From: approvers},
		{Source: "policy", Paths: []string{string(PolicyPath)}, Approvals: 1, From: p.withRole(Admin), globs: globs{string(PolicyPath)}},
	}
	if file.Defaults.Approvals < 1 || file.Defaults.Approvals > len(approvers) {
		return fmt.Errorf("defaults.approvals must be from 1 to %d, the number of maintainers and admins with a key", len(approvers))
	}
	for i, entry := range file.Rules {
		r := Requirement{Source: fmt.Sprint("rule ", i+1), Paths: entry.Paths, Approvals: 1, From: approvers, Presence: entry.RequirePresence}
		if r.globs, err = parseGlobs(entry.Paths); err != nil {
			return fmt.Errorf("rule %d: paths: %w", i+1, err)
		}
		if len(r.globs) == 0 {
			return fmt.Errorf("rule %d has no paths", i+1)
		}
		if entry.From != nil {
			r.From = slices.Compact(slices.Sorted(slices.Values(*entry.From)))
		}
		for _, who := range r.From {
			if !slices.Contains(approvers, who) {
				return fmt.Errorf("rule %d: from: %q is not a maintainer or admin with a key", i+1, who)
			}
		}
		if entry.Approvals != nil {
			r.Approvals = *entry.Approvals
		}
		if r.Approvals < 1 || r.Approvals > len(r.From) {
			return fmt.Errorf("rule %d: approvals must be from 1 to %d, the number of people who may give them", i+1, len(r.From))
		}
		p.rules = append(p.rules, r)
	}
	return nil
}

func parseGlobs(patterns []string) (globs, error) {
	var parsed globs
	for _, pattern := range patterns {
		trimmed := strings.TrimSuffix(pattern, "/")
		neverMatches := slices.ContainsFunc(strings.Split(trimmed, "/"), func(part string) bool { return part == "" || part == "." || part == ".." })
		if neverMatches || strings.HasPrefix(pattern, "!") || !doublestar.ValidatePattern(trimmed) {
			return nil, fmt.Errorf(`%q is not a pattern relative to the root, such as "deploy/**"`, pattern)
		}
		parsed = append(parsed, artifact.Path(trimmed).Folded())
	}
	return parsed, nil
}
