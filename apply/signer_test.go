package apply_test

import (
	"path/filepath"
	"testing"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

func TestFindSignerUsesTheConfiguredKeyIfThePolicyListsIt(t *testing.T) {
	t.Parallel()
	r := testrepo.New(t)
	r.Write(string(verify.PolicyPath), testrepo.Policy(""))
	r.Commit("Start")
	file := filepath.Join(t.TempDir(), "key")
	r.Git("config", "neutron.signingKey", file)

	r.Check(testrepo.Developer.Save(file))
	signer, author, err := apply.FindSigner(t.Context(), r.Store())
	r.Check(err)
	if refs.FingerprintOf(signer.PublicKey()) != refs.FingerprintOf(testrepo.Developer.PublicKey()) || author != "Admin <developer@example.com>" {
		t.Errorf("got the key %s and the author %q", refs.FingerprintOf(signer.PublicKey()), author)
	}

	r.Check(testrepo.Stranger.Save(file))
	if _, _, err := apply.FindSigner(t.Context(), r.Store()); !fault.Is(err, fault.CapabilityDenied) {
		t.Errorf("with a stranger's key: %v", err)
	}
}
