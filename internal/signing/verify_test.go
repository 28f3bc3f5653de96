package signing

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// assemble builds an SSHSIG over "text" for the namespace "test" from its parts.
func assemble(key ssh.PublicKey, sign func(data []byte) *ssh.Signature) []byte {
	hash := sha512.Sum512([]byte("text"))
	signed := ssh.Marshal(struct{ Namespace, Reserved, Algorithm, Hash string }{"test", "", "sha512", string(hash[:])})
	signature := sign(append([]byte("SSHSIG"), signed...))
	return armor(append([]byte("SSHSIG"), ssh.Marshal(struct {
		Version                                        uint32
		Key, Namespace, Reserved, Algorithm, Signature string
	}{1, string(key.Marshal()), "test", "", "sha512", string(ssh.Marshal(signature))})...))
}

// stockAccepts asks ssh-keygen, which needs no device to check a FIDO signature.
func stockAccepts(t *testing.T, armored []byte) bool {
	t.Helper()
	file := filepath.Join(t.TempDir(), "signature")
	if err := os.WriteFile(file, armored, 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("ssh-keygen", "-Y", "check-novalidate", "-n", "test", "-s", file)
	cmd.Stdin = strings.NewReader("text")
	return cmd.Run() == nil
}

func TestTouchIsWhatTheKeySigned(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	p256 := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	for wire, device := range map[string]ssh.Signer{
		string(ssh.Marshal(struct{ Type, Key, Application string }{ssh.KeyAlgoSKED25519, string(public), "ssh:x"})):                                           must(ssh.NewSignerFromKey(private)),
		string(ssh.Marshal(struct{ Type, Curve, Key, Application string }{ssh.KeyAlgoSKECDSA256, "nistp256", string(must(p256.PublicKey.Bytes())), "ssh:x"})): must(ssh.NewSignerFromKey(p256)),
	} {
		key := must(ssh.ParsePublicKey([]byte(wire)))
		for _, c := range []struct{ signed, claimed byte }{{1, 1}, {0, 0}, {4, 4}, {0, 1}, {1, 0}} {
			armored := assemble(key, func(data []byte) *ssh.Signature {
				application, digest := sha256.Sum256([]byte("ssh:x")), sha256.Sum256(data)
				sig := must(device.Sign(rand.Reader, slices.Concat(application[:], []byte{c.signed, 0, 0, 0, 1}, digest[:])))
				return &ssh.Signature{Format: key.Type(), Blob: sig.Blob, Rest: []byte{c.claimed, 0, 0, 0, 1}}
			})
			good := c.signed == c.claimed
			if sig, err := Verify("test", []byte("text"), armored); (err == nil) != good || sig.Touched != (good && c.signed == 1) {
				t.Errorf("%s with the flags %v: touched is %v, error %v", key.Type(), c, sig.Touched, err)
			}
			if stockAccepts(t, armored) != good {
				t.Errorf("%s with the flags %v: ssh-keygen disagrees", key.Type(), c)
			}
			if _, err := Verify("test", []byte("other"), armored); err == nil {
				t.Errorf("%s: another text passed", key.Type())
			}
		}
	}

	// Bytes after an ordinary key's signature are not signed.
	soft := must(ssh.NewSignerFromKey(private))
	padded := assemble(soft.PublicKey(), func(data []byte) *ssh.Signature {
		sig := must(soft.Sign(rand.Reader, data))
		sig.Rest = []byte{1, 0, 0, 0, 1}
		return sig
	})
	if _, err := Verify("test", []byte("text"), padded); err == nil || stockAccepts(t, padded) {
		t.Error("a padded signature passed")
	}
}

func TestRSANeedsSHA2(t *testing.T) {
	signer := must(ssh.NewSignerFromKey(must(rsa.GenerateKey(rand.Reader, 2048)))).(ssh.AlgorithmSigner)
	for algorithm, good := range map[string]bool{ssh.KeyAlgoRSASHA512: true, ssh.KeyAlgoRSASHA256: true, ssh.KeyAlgoRSA: false} {
		armored := assemble(signer.PublicKey(), func(data []byte) *ssh.Signature {
			return must(signer.SignWithAlgorithm(rand.Reader, data, algorithm))
		})
		if _, err := Verify("test", []byte("text"), armored); (err == nil) != good {
			t.Errorf("%s: got %v", algorithm, err)
		}
	}
}

func TestParsePublicKey(t *testing.T) {
	_, private, _ := ed25519.GenerateKey(nil)
	signer := must(ssh.NewSignerFromKey(private))
	text := FormatPublicKey(signer.PublicKey())
	if key, err := ParsePublicKey(text + " a comment\r\n"); err != nil || FormatPublicKey(key) != text {
		t.Errorf("got %v", err)
	}
	certificate := &ssh.Certificate{Key: signer.PublicKey(), CertType: ssh.UserCert, ValidPrincipals: []string{"a"}}
	if err := certificate.SignCert(rand.Reader, signer); err != nil {
		t.Fatal(err)
	}
	for _, bad := range []string{"", text[:40], text + "\n" + text, "cert-authority " + text, strings.Fields(text)[1], FormatPublicKey(certificate)} {
		if _, err := ParsePublicKey(bad); err == nil {
			t.Errorf("%q passed", bad)
		}
	}
}
