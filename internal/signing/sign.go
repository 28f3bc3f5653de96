package signing

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/term"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/sys/proc"
)

const defaultProgram = "ssh-keygen"

// Signer signs with one key as Git would.
type Signer struct {
	Key  Key
	Repo *git.Repo
}

// PublicKey returns the key that signatures will carry.
func (s Signer) PublicKey() ssh.PublicKey { return s.Key.Public }

// Sign returns an armored SSHSIG signature. At a terminal it may ask for a
// touch, and once in a process for a passphrase; elsewhere it cannot prompt.
func (s Signer) Sign(ctx context.Context, namespace string, message []byte) ([]byte, error) {
	if key, err := s.unlock(ctx); err != nil {
		return nil, err
	} else if key != nil {
		return signWith(key, namespace, message)
	}
	switch signature, err := s.signDirectly(ctx, namespace, message); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, fault.New(fault.SigningFailed, "ssh-agent could not sign with key %s: %w", ssh.FingerprintSHA256(s.Key.Public), err).
			Next("unlock the agent or confirm its prompt, and run the command again")
	case signature != nil:
		return signature, nil
	}
	return s.signByProgram(ctx, namespace, message)
}

func (s Signer) signByProgram(ctx context.Context, namespace string, message []byte) ([]byte, error) {
	dir, err := os.MkdirTemp("", "neutron-sign-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	messageFile := filepath.Join(dir, "record")
	if err := os.WriteFile(messageFile, message, 0o600); err != nil {
		return nil, err
	}
	args := []string{"-Y", "sign", "-n", namespace, "-f", s.Key.File, messageFile}
	if s.Key.File == "" {
		keyFile := filepath.Join(dir, "key.pub")
		if err := os.WriteFile(keyFile, ssh.MarshalAuthorizedKey(s.Key.Public), 0o600); err != nil {
			return nil, err
		}
		args = []string{"-Y", "sign", "-n", namespace, "-f", keyFile, "-U", messageFile}
	}

	program := Program(s.Repo)
	cmd := proc.Command(ctx, program, args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = s.Repo.Root, s.Repo.Env(), &stderr
	if keyboard := terminal(); keyboard == nil {
		proc.Detach(cmd)
	} else {
		defer s.Repo.Progress.Pause()()
		if cmd.Stdin = keyboard; keyboard != os.Stdin {
			defer keyboard.Close()
		}
		// The program's own prompt does not say what it is for.
		if what := strings.TrimPrefix(namespace, "neutron-"); IsHardware(s.Key.Public) {
			fmt.Fprintf(os.Stderr, "Signing the %s. Touch your security key if it blinks.\n", what)
		} else if !s.Key.Unprotected() {
			fmt.Fprintf(os.Stderr, "Signing the %s.\n", what)
		}
	}
	err = cmd.Run()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var signature []byte
	if err == nil {
		if signature, err = os.ReadFile(messageFile + ".sig"); errors.Is(err, fs.ErrNotExist) {
			err = errors.New("it wrote no signature")
		}
	}
	if err != nil {
		hint := "run the command at a terminal to enter a passphrase, or load the key with 'ssh-add'"
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			hint = "install OpenSSH's ssh-keygen, or correct gpg.ssh.program"
		} else if program != defaultProgram {
			hint = "check that gpg.ssh.program is unlocked and holds this key"
		}
		return nil, fault.New(fault.SigningFailed, "%q could not sign with key %s: %s",
			program, ssh.FingerprintSHA256(s.Key.Public), cmp.Or(lastLine(stderr.String()), err.Error())).
			Next("%s", hint)
	}
	return bytes.ReplaceAll(signature, []byte("\r"), nil), nil
}

// terminal returns where a person can type, or nil. Under xargs or in a hook,
// that is not standard input.
func terminal() *os.File {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return os.Stdin
	}
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil
	}
	tty, _ := os.Open("/dev/tty")
	return tty
}

// Program returns the program that signs.
func Program(repo *git.Repo) string {
	return repo.ExpandHome(cmp.Or(repo.Config["gpg.ssh.program"], defaultProgram))
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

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
	if signer, err := ssh.ParsePrivateKey(privateKeyIn(s.Key.File)); err == nil {
		candidates = append(candidates, signer)
	}
	for _, signer := range candidates {
		if bytes.Equal(signer.PublicKey().Marshal(), s.Key.Public.Marshal()) {
			return signWith(signer, namespace, message)
		}
	}
	return nil, nil
}

func signWith(key ssh.Signer, namespace string, message []byte) ([]byte, error) {
	signature, err := sshsig.Sign(bytes.NewReader(message), key, sshsig.HashSHA512, namespace)
	if err != nil {
		return nil, err
	}
	return armor(signature.Marshal()), nil
}
