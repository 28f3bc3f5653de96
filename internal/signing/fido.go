package signing

import (
	"crypto/sha256"
	"errors"
	"slices"

	"golang.org/x/crypto/ssh"
)

// A FIDO signature ends in a byte of flags and a 32-bit counter.
const (
	fidoTrailerBytes = 5
	fidoUserPresent  = 0x01
)

// fidoKey checks signatures as "ssh-keygen -Y verify" does, with or without a
// touch. x/crypto refuses those without, but that is the policy's decision.
type fidoKey struct{ ssh.PublicKey }

// Verify checks what the device signs: its application, the trailer and the data.
func (k fidoKey) Verify(data []byte, sig *ssh.Signature) error {
	holder, ok := k.PublicKey.(ssh.CryptoPublicKey)
	if !ok || sig.Format != k.Type() || len(sig.Rest) != fidoTrailerBytes {
		return errors.New("it is not a FIDO signature")
	}
	plain, err := ssh.NewPublicKey(holder.CryptoPublicKey())
	if err != nil {
		return err
	}
	// After its type, a FIDO key is the plain key and then its application.
	material := func(key ssh.PublicKey) []byte { return key.Marshal()[4+len(key.Type()):] }
	application := sha256.Sum256(material(k)[len(material(plain))+4:])
	digest := sha256.Sum256(data)
	return plain.Verify(slices.Concat(application[:], sig.Rest, digest[:]), &ssh.Signature{Format: plain.Type(), Blob: sig.Blob})
}
