package signing_test

import (
	"bytes"
	"testing"

	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/signing"
)

func FuzzSignature(f *testing.F) {
	message := []byte("text\n")
	good, err := testrepo.Admin.Sign(f.Context(), "space", message)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(good)
	f.Fuzz(func(t *testing.T, armored []byte) {
		sig, err := signing.Verify("space", message, armored)
		if err != nil {
			return
		}
		if again, err := signing.Verify("space", message, sig.Armored); err != nil || !bytes.Equal(again.Armored, sig.Armored) {
			t.Fatalf("the canonical form of %q is not stable: %v", armored, err)
		}
	})
}

func FuzzPublicKey(f *testing.F) {
	f.Add(testrepo.Admin.Public() + " a comment\n")
	f.Fuzz(func(t *testing.T, text string) {
		key, err := signing.ParsePublicKey(text)
		if err != nil {
			return
		}
		if again, err := signing.ParsePublicKey(signing.FormatPublicKey(key)); err != nil || !bytes.Equal(again.Marshal(), key.Marshal()) {
			t.Fatalf("%q does not survive formatting: %v", text, err)
		}
	})
}
