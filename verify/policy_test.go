package verify_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

func wantFault(t *testing.T, err error, code fault.Code, reason string) {
	t.Helper()
	if !fault.Is(err, code) || !strings.Contains(err.Error(), reason) {
		t.Errorf("want %s with %q, got %v", code, reason, err)
	}
}

// withGuest is a policy that makes the stranger a maintainer.
var withGuest = testrepo.Policy(fmt.Sprintf("[principal.guest]\nrole = \"maintainer\"\nkeys = [%q]\n", testrepo.Stranger.Public()))

func TestInvalidPoliciesAreRefused(t *testing.T) {
	t.Parallel()
	with := testrepo.Policy
	rule := func(text string) string { return with("[[rule]]\npaths = [\"a\"]\n" + text) }
	for text, reason := range map[string]string{
		strings.Replace(with(""), "version = 1", "", 1): "version must be 1",
		strings.Replace(with(""), "0123", "", 1):        "project:",

		with(`role = "developer"`):             "a higher role needs a key",
		with(`bind = "commits"`):               "defaults.bind:",
		with(`approval_ttl = "0s"`):            "defaults.approval_ttl:",
		with(`approvals = 0`):                  "defaults.approvals must be from 1 to 2",
		with(`approvals = 3`):                  "defaults.approvals must be from 1 to 2",
		with("[gate]\npromote = 'anyone'"):     "gate.promote:",
		with("[principal.'']\nrole = 'admin'"): "a principal has no name",
		with("[principal.x]\nrole = 'owner'"):  `principal "x": role:`,
		with("[verify]\npaths = ['/a']"):       "verify.paths:",
		with("[[rule]]\npaths = ['a/../b']"):   "rule 1: paths:",
		with("[[rule]]\npaths = ['!a']"):       "rule 1: paths:",
		with("[[rule]]\npaths = ['[a']"):       "rule 1: paths:",
		with("[[rule]]\napprovals = 1"):        "rule 1 has no paths",

		rule(`from = ["developer@example.com"]`): "is not a maintainer or admin",
		rule(`approvals = 0`):                    "rule 1: approvals must be from 1 to 2",
	} {
		_, err := verify.ParsePolicy([]byte(text))
		wantFault(t, err, fault.InvalidInput, reason)
	}
}

func TestAPolicyHasASizeLimit(t *testing.T) {
	t.Parallel()
	p, large := newHastyProject(t, ""), testrepo.Policy(strings.Repeat("\n", 1<<20))
	_, err := verify.ParsePolicy([]byte(large))
	wantFault(t, err, fault.LimitExceeded, "over the limit of 1 MiB")
	_, err = verify.PolicyAt(p.store, p.commit("", files{verify.PolicyPath: large}))
	wantFault(t, err, fault.LimitExceeded, "over the limit of 1 MiB")
}

func TestThePolicyAlwaysGovernsItself(t *testing.T) {
	t.Parallel()
	p := newHastyProject(t, "[verify]\npaths = ['src/**']\n")
	base := p.commit("", files{})
	p.wantFailure(base, p.commit(base, files{verify.PolicyPath: withGuest}), "no receipt covers")
}

func TestNoRoleIncludesAnUnknownOne(t *testing.T) {
	if verify.Admin.Includes("owner") || verify.Role("").Includes("") {
		t.Error("an unknown role is included")
	}
}

func TestAnApprovedPolicyChangeMustKeepTheProject(t *testing.T) {
	t.Parallel()
	p := newHastyProject(t, "")
	base, next := p.commit("", files{}), files{verify.PolicyPath: strings.Replace(p.text, testrepo.Project, otherProject, 1)}
	a := p.propose(files{verify.PolicyPath: p.text}, next)
	p.record(a, base, testrepo.Developer, p.approve(a, testrepo.Admin))
	p.wantFailure(base, p.commit(base, next), "another project id")
}

func TestACloneTrustsANewPolicyOnlyWithAValidReceipt(t *testing.T) {
	t.Parallel()
	for approver, trusted := range map[testrepo.Key]bool{testrepo.Admin: true, testrepo.Maintainer: false, testrepo.Stranger: false} {
		p := newHastyProject(t, "")
		base, next := p.commit("", files{}), files{verify.PolicyPath: withGuest}
		p.Check(refs.KeeperOf(p.store.Git()).AddTrust(refs.Trust{Policy: p.policy.Blob}, p.tick()))
		a := p.propose(files{verify.PolicyPath: p.text}, next)
		p.record(a, base, testrepo.Developer, p.approve(a, approver))
		snap, err := p.store.Snapshot()
		p.Check(err)
		_, _, err = verify.InForce(t.Context(), snap, p.commit(base, next))
		if trusted {
			p.Check(err)
		} else {
			wantFault(t, err, fault.CapabilityChanged, "no approved change leads to it")
		}
	}
}

func TestBadPolicyEditsAreRefused(t *testing.T) {
	t.Parallel()
	policy, key := []byte(testrepo.Policy("")), []string{testrepo.Stranger.Public()}
	for _, name := range []verify.Principal{"", "two words", "escape\x1b[0m"} {
		_, err := verify.AddPrincipal(policy, name, "", key)
		wantFault(t, err, fault.InvalidInput, "cannot name a principal")
	}
	_, err := verify.RemovePrincipal(policy, "developer@example.com", key)
	wantFault(t, err, fault.NotFound, "does not have that key")
	_, err = verify.RemovePrincipal(policy, "admin@example.com", nil)
	wantFault(t, err, fault.InvalidInput, "would not be valid")

	_, err = verify.RemovePrincipal([]byte(testrepo.Policy("[principal]\nguest = { role = 'reader' }\n")), "guest", nil)
	wantFault(t, err, fault.InvalidInput, "table of its own")
}
