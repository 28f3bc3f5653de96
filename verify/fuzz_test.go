package verify_test

import (
	"testing"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/verify"
)

// People write policies, so there is no one spelling. The digest names the bytes.
func FuzzPolicy(f *testing.F) {
	f.Add([]byte(testrepo.Policy("approval_ttl = \"1h\"\n[[rule]]\npaths = [\"deploy/**\"]\napprovals = 2\n")))
	f.Add([]byte("version = 1\nunknown = true\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		policy, err := verify.ParsePolicy(text)
		if err != nil {
			if fault.Is(err, fault.OperationFailed) {
				t.Fatalf("the refusal has no code: %v", err)
			}
		} else if policy.Digest != artifact.Sum(text) || len(policy.Admins()) == 0 {
			t.Fatalf("accepted %q as %+v", text, policy)
		}
	})
}
