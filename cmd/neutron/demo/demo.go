// Package demo tells neutron's story by running the real commands in a scratch
// repository. It reads and writes none of the user's files or settings.
package demo

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/sys/proc"
	"github.com/neutron/neutron/internal/ui/render"
)

const (
	gitConfig = "[user]\n\tname = Demo\n\temail = demo@example.com\n[init]\n\tdefaultBranch = main\n"
	limits    = "retries = 3\ntimeout = 10\n"
	patch     = "--- a/limits.conf\n+++ b/limits.conf\n@@ -1,2 +1,2 @@\n retries = 3\n-timeout = 10\n+timeout = 30\n"
)

// stage runs the steps. After the first that goes wrong, it skips the rest.
type stage struct {
	program string
	home    string
	repo    string
	env     []string
	out     io.Writer
	painter render.Painter
	err     error
}

// Run plays the demo with program as the neutron binary. It fails if any step
// ends otherwise than the story says.
func Run(ctx context.Context, program string, out io.Writer, painter render.Painter) error {
	home, err := os.MkdirTemp("", "neutron-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	s := &stage{program: program, home: home, repo: filepath.Join(home, "project"), env: isolate(home), out: out, painter: painter}
	s.setUp(ctx)

	s.say("A scratch repository and a throwaway key. The policy says whose approval counts.")
	s.neutron(ctx, "", "init")
	s.say("Anyone may propose a change. The working tree is not touched.")
	id := strings.TrimSpace(s.neutron(ctx, "", "propose", "-m", "Raise the timeout", "--patch", "../timeout.patch"))
	id = id[:min(len(id), 12)]
	s.say("Until a person approves it, it cannot be applied.")
	s.neutron(ctx, fault.ApprovalRequired, "apply", id)
	s.say("The reviewer reads the stored bytes and signs them.")
	s.neutron(ctx, "", "show", id)
	s.neutron(ctx, "", "approve", id, "--yes")
	s.say("Apply writes exactly those bytes, and leaves a receipt that any clone can check.")
	s.neutron(ctx, "", "apply", id, "--commit")
	s.neutron(ctx, "", "verify", "HEAD~1..HEAD")
	s.say("An approval works once.")
	s.neutron(ctx, fault.ApprovalConsumed, "apply", id)
	s.say("Now someone amends the commit, to timeout = 300, and keeps its message.")
	s.write("project/limits.conf", "retries = 3\ntimeout = 300\n")
	s.git(ctx, "commit", "--all", "--amend", "--no-edit")
	s.neutron(ctx, fault.UnverifiedChange, "verify", "HEAD~1..HEAD")
	s.say("That is all, and the scratch repository is removed. In your own, start with 'neutron init'.")
	return s.err
}

func isolate(home string) []string {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return slices.ContainsFunc([]string{"GIT_", "SSH_", "NEUTRON_", "XDG_"}, func(prefix string) bool { return strings.HasPrefix(pair, prefix) })
	})
	return append(env, "HOME="+home, "USERPROFILE="+home, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")
}

func (s *stage) setUp(ctx context.Context) {
	var block *pem.Block
	_, key, err := ed25519.GenerateKey(nil)
	if err == nil {
		block, err = ssh.MarshalPrivateKey(key, "demo")
	}
	if s.err = err; err != nil {
		return
	}
	s.write(".ssh/id_ed25519", string(pem.EncodeToMemory(block)))
	s.write(".gitconfig", gitConfig)
	s.write("timeout.patch", patch)
	s.write("project/limits.conf", limits)
	s.git(ctx, "init")
	s.git(ctx, "add", "limits.conf")
	s.git(ctx, "commit", "--message", "Add the limits")
}

func (s *stage) write(name, content string) {
	if path := filepath.Join(s.home, name); s.err == nil {
		s.err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	}
}

func (s *stage) git(ctx context.Context, args ...string) {
	if s.err == nil {
		_, s.err = git.Porcelain(ctx, s.repo, s.env, args...)
	}
}

func (s *stage) say(text string) {
	if s.err == nil {
		_, s.err = fmt.Fprintf(s.out, "%s\n", s.painter.Paint(render.Cyan, "# "+text))
	}
}

// neutron shows and runs one command, which must be refused with the given code
// or, if there is none, succeed. It returns the command's stdout.
func (s *stage) neutron(ctx context.Context, refusal fault.Code, args ...string) string {
	if s.err != nil {
		return ""
	}
	shown := "$ neutron"
	for _, arg := range args {
		shown += " " + safetext.ShellWord(arg)
	}
	var stdout, stderr bytes.Buffer
	cmd := proc.Command(ctx, s.program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.repo, s.env, &stdout, &stderr
	err := cmd.Run()
	said := strings.ReplaceAll(stdout.String()+stderr.String(), s.home, "~")
	_, s.err = fmt.Fprintf(s.out, "%s\n%s\n", s.painter.Paint(render.Bold, shown), said)
	switch {
	case ctx.Err() != nil:
		s.err = ctx.Err()
	case refusal == "" && err != nil:
		s.err = fmt.Errorf("the demo's step %q failed: %s", args[0], strings.TrimSpace(stderr.String()))
	case refusal != "" && (err == nil || !strings.Contains(stderr.String(), string(refusal))):
		s.err = fmt.Errorf("the demo's step %q should have been refused with %s", args[0], refusal)
	}
	return stdout.String()
}
