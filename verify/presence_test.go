package verify_test

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/signing"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// securityKey signs as a FIDO device does, following OpenSSH's PROTOCOL.u2f.
type securityKey struct {
	flags  byte
	claims byte // the flags that the signature carries, which should be the same
}

var deviceSecret = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func (securityKey) PublicKey() ssh.PublicKey {
	key, err := ssh.ParsePublicKey(ssh.Marshal(struct {
		Type, Key, Application string
	}{ssh.KeyAlgoSKED25519, string(deviceSecret.Public().(ed25519.PublicKey)), "ssh:"}))
	if err != nil {
		panic(err)
	}
	return key
}

func (k securityKey) Sign(_ context.Context, namespace string, message []byte) ([]byte, error) {
	sig, err := sshsig.Sign(strings.NewReader(string(message)), device{k}, sshsig.HashSHA512, namespace)
	if err != nil {
		return nil, err
	}
	return sshsig.Armor(sig), nil
}

type device struct{ securityKey }

func (d device) Sign(_ io.Reader, data []byte) (*ssh.Signature, error) {
	application, digest, counter := sha256.Sum256([]byte("ssh:")), sha256.Sum256(data), []byte{0, 0, 0, 1}
	signed := ed25519.Sign(deviceSecret, slices.Concat(application[:], []byte{d.flags}, counter, digest[:]))
	return &ssh.Signature{Format: ssh.KeyAlgoSKED25519, Blob: signed, Rest: append([]byte{d.claims}, counter...)}, nil
}

func TestRequirePresence(t *testing.T) {
	t.Parallel()
	p := newProject(t, testrepo.Policy(fmt.Sprintf(`
[principal."device@example.com"]
role = "maintainer"
keys = [%q]

[[rule]]
paths = ["deploy/**"]
require_presence = true
`, signing.FormatPublicKey(securityKey{}.PublicKey()))))
	guarded, ordinary := p.propose(files{}, files{"deploy/x": "x"}), p.propose(files{}, files{"x": "x"})
	for _, test := range []struct {
		name   string
		on     *refs.Artifact
		signer refs.Signer
		passes bool
	}{
		{"touched", guarded, securityKey{1, 1}, true},
		{"not touched", guarded, securityKey{0, 0}, false},
		{"a key in a file", guarded, testrepo.Admin, false},
		{"not touched, outside the rule", ordinary, securityKey{0, 0}, true},
	} {
		notes := []refs.Note{p.approve(test.on, test.signer)}
		refusal := p.policy.Approvals(verify.Question{Artifact: test.on, Notes: notes, History: &refs.History{}, Checkout: someCheckout, At: p.clock}).Refusal
		if test.passes != (refusal == nil) || !test.passes && !strings.Contains(refusal.Error(), "security key's touch") {
			t.Errorf("%s: got %v", test.name, refusal)
		}
	}

	note := refs.Note{Kind: refs.Rejection, Artifact: guarded.ID, Project: guarded.Project, Time: p.clock, Author: "Test"}
	if _, err := note.Sign(context.Background(), securityKey{0, 1}); !fault.Is(err, fault.SigningFailed) {
		t.Errorf("a signature whose touch flag was set afterwards: got %v", err)
	}
}
