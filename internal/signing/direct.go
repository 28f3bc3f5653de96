package signing

import (
	"bytes"
	"context"
	"net"
	"os"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// signDirectly signs with an Ed25519 key in process, which saves the 10 ms that ssh-keygen takes to start. It
// uses ssh-agent, or else a private key file without a passphrase. If neither has the key, it returns nil and
// no error.
func (s Signer) signDirectly(ctx context.Context, namespace string, message []byte) ([]byte, error) {
	if s.Repo.Config["gpg.ssh.program"] != "" || s.Key.Public.Type() != ssh.KeyAlgoED25519 {
		return nil, nil
	}
	var candidates []ssh.Signer
	if conn, err := net.DialTimeout("unix", s.Repo.Getenv("SSH_AUTH_SOCK"), agentTimeout); err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		candidates, _ = agent.NewClient(conn).Signers()
	}
	// ssh-keygen refuses a file that others can read, and says why.
	if info, err := os.Stat(s.Key.File); err == nil && info.Mode().Perm()&0o077 == 0 {
		data, _ := readKeyFile(s.Key.File)
		if signer, err := ssh.ParsePrivateKey(data); err == nil {
			candidates = append(candidates, signer)
		}
	}
	for _, signer := range candidates {
		if bytes.Equal(signer.PublicKey().Marshal(), s.Key.Public.Marshal()) {
			signature, err := sshsig.Sign(bytes.NewReader(message), signer, sshsig.HashSHA512, namespace)
			if err != nil {
				return nil, err
			}
			return armor(signature.Marshal()), nil
		}
	}
	return nil, nil
}
