//go:build unix

package apply

import (
	"maps"
	"strings"
	"testing"

	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/verify"
)

// newEditRig returns a rig whose proposal changes the file "a" from "old" to "new".
func newEditRig(t *testing.T) *rig {
	return newRig(t, picture{"a": plainFile("old\n")}, picture{"a": plainFile("new\n")})
}

// wantRefusal checks that a call fails for the given reason, and leaves the working tree
// and the ledger as they were.
func (r *rig) wantRefusal(code fault.Code, reason string, call func() (Result, error)) {
	r.T.Helper()
	before, claims := r.workTree(), len(r.history().Claims)
	result, err := call()
	if !fault.Is(err, code) || !strings.Contains(err.Error(), reason) || result.Status != Untouched {
		r.T.Errorf("want %s with %q, got %v and the status %q", code, reason, err, result.Status)
	}
	if after := r.workTree(); !maps.Equal(before, after) {
		r.T.Errorf("the working tree changed from\n%sto\n%s", before, after)
	}
	if len(r.history().Claims) != claims {
		r.T.Error("the approval was claimed")
	}
}

func (r *rig) wantApplyRefused(code fault.Code, reason string) {
	r.T.Helper()
	r.wantRefusal(code, reason, func() (Result, error) { return r.apply(r.T.Context(), disk.OS{}) })
}

func (r *rig) take() (Result, error) { return Take(r.T.Context(), r.store, Move{ID: r.artifact.ID}) }

func TestApplyNeedsTheDeveloperRole(t *testing.T) {
	t.Parallel()
	const proposer = testrepo.Key("proposer")
	policy := testrepo.Policy("[principal.proposer]\nrole = \"proposer\"\nkeys = [\"" + proposer.Public() + "\"]\n")
	r := newRig(t, picture{string(verify.PolicyPath): plainFile(policy)}, picture{"a": plainFile("new\n")})
	for _, key := range []testrepo.Key{testrepo.Stranger, proposer} {
		r.wantRefusal(fault.CapabilityDenied, "developer role", func() (Result, error) {
			return Apply(t.Context(), r.store, Request{ID: r.artifact.ID, Signer: key, Author: "Test <test@example.com>"})
		})
	}
}

func TestApplyLeavesAValidPolicy(t *testing.T) {
	t.Parallel()
	for reason, next := range map[string]node{
		"unknown key":        plainFile(testrepo.Policy("colour = true\n")),
		"another project id": plainFile(strings.Replace(testrepo.Policy(""), "0123", "3210", 1)),
		"the change deletes": {},
		"not a regular file": linkTo("elsewhere"),
	} {
		newRig(t, nil, picture{string(verify.PolicyPath): next}).wantApplyRefused(fault.InvalidInput, reason)
	}
}

// Take needs no approval, so a proposal must not be able to choose what it writes.
func TestTakeWritesOnlyWhatHeadHas(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"a", "not-in-head"} {
		r := newEditRig(t)
		r.paint(picture{path: plainFile("invented\n")})
		r.propose(picture{path: plainFile("new\n")})
		r.paint(picture{path: plainFile("new\n")})
		r.wantRefusal(fault.ProjectStateMismatch, "HEAD has moved under "+path, r.take)
	}
}
