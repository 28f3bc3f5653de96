package signing

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/sys/proc"
)

// unlocked has the keys whose passphrase this process has asked for, by
// fingerprint. They stay in its memory, so that a command asks only once. A nil
// signer marks a file that only ssh-keygen can decrypt.
var unlocked = struct {
	sync.Mutex
	keys map[string]ssh.Signer
}{keys: map[string]ssh.Signer{}}

// Unlock asks for the key's passphrase now, if the next signature would. A caller
// uses it to have the wait behind it before making its last checks.
func (s Signer) Unlock(ctx context.Context) error {
	_, err := s.unlock(ctx)
	return err
}

// unlock returns the decrypted key. It returns nil and no error if the key needs
// no passphrase, or if asking for one is up to another program.
func (s Signer) unlock(ctx context.Context) (ssh.Signer, error) {
	unlocked.Lock()
	defer unlocked.Unlock()
	fingerprint := ssh.FingerprintSHA256(s.Key.Public)
	if key, asked := unlocked.keys[fingerprint]; asked {
		return key, nil
	}
	file := strings.TrimSuffix(s.Key.File, ".pub")
	data := privateKeyIn(file)
	_, err := ssh.ParsePrivateKey(data)
	if _, encrypted := errors.AsType[*ssh.PassphraseMissingError](err); !encrypted || s.promptsElsewhere() {
		return nil, nil
	}
	keyboard := terminal()
	if keyboard == nil {
		return nil, nil
	} else if keyboard != os.Stdin {
		defer keyboard.Close()
	}
	defer s.Repo.Progress.Pause()()
	proc.HideMemory()
	passphrase, err := askPassphrase(ctx, keyboard, file)
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParsePrivateKeyWithPassphrase(data, []byte(passphrase))
	if errors.Is(err, x509.IncorrectPasswordError) || passphrase == "" {
		return nil, fault.New(fault.SigningFailed, "that is not the passphrase of key %s", fingerprint).Next("run the command again")
	} else if err != nil || !bytes.Equal(key.PublicKey().Marshal(), s.Key.Public.Marshal()) {
		key = nil
	}
	unlocked.keys[fingerprint] = key
	return key, nil
}

// promptsElsewhere reports whether the user has given the key, or the prompt, to
// another program.
func (s Signer) promptsElsewhere() bool {
	askpass := s.Repo.Getenv("SSH_ASKPASS_REQUIRE")
	if s.Repo.Config["gpg.ssh.program"] != "" || IsHardware(s.Key.Public) || askpass == "force" || askpass == "prefer" {
		return true
	}
	return slices.ContainsFunc(inAgent(s.Repo), func(held Key) bool { return bytes.Equal(held.Public.Marshal(), s.Key.Public.Marshal()) })
}

// privateKeyIn returns a key file's content, or nil if ssh-keygen should have the
// last word: it refuses a file that others can read, and says why.
func privateKeyIn(file string) []byte {
	if info, err := os.Stat(file); err != nil || info.Mode().Perm()&0o077 != 0 {
		return nil
	}
	data, _ := readKeyFile(file)
	return data
}

// askPassphrase reads a line without echo. The terminal is raw before the prompt
// appears, so nothing typed after it is shown, and Ctrl-C arrives as a key.
func askPassphrase(ctx context.Context, keyboard *os.File, file string) (string, error) {
	before, err := term.MakeRaw(int(keyboard.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(int(keyboard.Fd()), before) }()
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keyboard, os.Stderr}, "")
	type answer struct {
		line string
		err  error
	}
	answers := make(chan answer, 1)
	go func() {
		line, err := editor.ReadPassword(fmt.Sprintf("Enter passphrase for %s: ", safetext.Line(file)))
		answers <- answer{line, err}
	}()
	select {
	case <-ctx.Done():
		fmt.Fprint(os.Stderr, "\r\n")
		return "", ctx.Err()
	case typed := <-answers:
		if typed.err != nil {
			fmt.Fprint(os.Stderr, "\r\n")
			return "", context.Canceled
		}
		return typed.line, nil
	}
}
