package refs_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/crypto/ssh"

	"github.com/neutron/neutron/refs"
)

// keygenSigner signs with a key file, through ssh-keygen.
type keygenSigner struct {
	file string
	key  ssh.PublicKey
}

func (s keygenSigner) PublicKey() ssh.PublicKey { return s.key }

func (s keygenSigner) Sign(ctx context.Context, namespace string, message []byte) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "ssh-keygen", "-Y", "sign", "-f", s.file, "-n", namespace)
	cmd.Stdin = bytes.NewReader(message)
	return cmd.Output()
}

// A program can bring its own Signer, in place of the one that apply.FindSigner returns.
func ExampleSigner() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "keys")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "id_ed25519")
	if err := exec.CommandContext(ctx, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", file).Run(); err != nil {
		log.Panic(err)
	}
	public, err := os.ReadFile(file + ".pub")
	if err != nil {
		log.Panic(err)
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey(public)
	if err != nil {
		log.Panic(err)
	}

	var signer refs.Signer = keygenSigner{file, key}
	signature, err := signer.Sign(ctx, "example", []byte("message"))
	first, _, _ := bytes.Cut(signature, []byte("\n"))
	fmt.Println(string(first), err)
	// Output: -----BEGIN SSH SIGNATURE----- <nil>
}
