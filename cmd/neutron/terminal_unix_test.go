//go:build unix

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/neutron/neutron/internal/dev/testrepo"
)

// ptySession is a program at a pseudo-terminal.
type ptySession struct {
	t      testing.TB
	cmd    *exec.Cmd
	tty    *os.File
	screen string
	seen   int // how much of the screen earlier answers have used
}

func startAtPTY(r *testrepo.Repo, args ...string) *ptySession {
	r.T.Helper()
	return startProgramAtPTY(r, "neutron", args...)
}

func startProgramAtPTY(r *testrepo.Repo, name string, args ...string) *ptySession {
	r.T.Helper()
	cmd := r.Command(name, args...)
	cmd.Env = slices.Concat([]string{"TERM=xterm", "PAGER=cat"}, cmd.Env)
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 200})
	r.Check(err)
	hung := time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() })
	r.T.Cleanup(func() {
		hung.Stop()
		_ = cmd.Process.Kill()
		tty.Close()
	})
	return &ptySession{t: r.T, cmd: cmd, tty: tty}
}

func (s *ptySession) read() bool {
	buf := make([]byte, 4096)
	n, err := s.tty.Read(buf)
	s.screen += string(buf[:n])
	return err == nil
}

// answer waits for a prompt, then types.
func (s *ptySession) answer(prompt, keys string) {
	s.t.Helper()
	for !strings.Contains(s.screen[s.seen:], prompt) {
		if !s.read() {
			s.t.Fatalf("it ended without %q:\n%s", prompt, s.screen)
		}
	}
	s.seen = len(s.screen)
	if _, err := s.tty.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
}

// wantExit returns the whole screen, which must hold the words.
func (s *ptySession) wantExit(status int, words ...string) string {
	s.t.Helper()
	for more := true; more; {
		more = s.read()
	}
	_ = s.cmd.Wait()
	if got := s.cmd.ProcessState.ExitCode(); got != status {
		s.t.Fatalf("exit status %d, want %d:\n%s", got, status, s.screen)
	}
	for _, word := range words {
		if !strings.Contains(s.screen, word) {
			s.t.Fatalf("the screen lacks %q:\n%q", word, s.screen)
		}
	}
	return s.screen
}

func proposalForPTY(t *testing.T, content string) (r *testrepo.Repo, id string) {
	t.Helper()
	t.Parallel()
	r = testrepo.New(t)
	r.Write(".neutron/policy.toml", testrepo.Policy(""))
	r.Write("a.txt", "old\n")
	r.Commit("Start")
	r.Write("../new", content)
	return r, r.Run("neutron", "propose", "-m", "Change", "--set", "a.txt=../new")
}

func TestApprovePrompt(t *testing.T) {
	r, id := proposalForPTY(t, "new\n")
	for _, keys := range []string{"n\n", "\n", "yep\n", "\x04", "\x03", "y\x04\x04"} {
		s := startAtPTY(r, "approve", id)
		s.answer("[y/N]", keys)
		s.wantExit(1, "[cancelled]", "nothing was written")
	}
	// An answer must come from the terminal, and the diff must go to one.
	startProgramAtPTY(r, "sh", "-c", "echo y | neutron approve "+id).wantExit(2, "no terminal")
	startProgramAtPTY(r, "sh", "-c", "neutron approve "+id+" >/dev/null 2>&1").wantExit(2)
	if notes := r.Git("for-each-ref", "refs/neutron/approvals"); notes != "" {
		t.Fatalf("something was signed: %s", notes)
	}

	r.Write("stray.txt", "")
	s := startAtPTY(r, "approve", id, "--ttl", "90m")
	s.answer("[y/N]", "Y\n")
	s.wantExit(0, "-old", "+new", "cannot be applied as things are", "stray.txt", `as "admin@example.com", for this checkout, for 1h30m?`, "Approved")

	s = startProgramAtPTY(r, "sh", "-c", "neutron approve --json "+id+" >../out")
	s.answer("[y/N]", "yes\n")
	s.wantExit(0, "+new")
	if out, _ := os.ReadFile(r.Path("../out")); !json.Valid(out) {
		t.Errorf("stdout is not one JSON object: %s", out)
	}
}

func TestApproveSeesWhatHappenedAtThePrompt(t *testing.T) {
	r, id := proposalForPTY(t, "new\n")
	s := startAtPTY(r, "approve", id)
	s.answer("[y/N]", "")
	r.Run("neutron", "withdraw", id)
	s.answer("", "y\n")
	s.wantExit(1, "was withdrawn")
}

func TestColour(t *testing.T) {
	r, id := proposalForPTY(t, "a\x1b[2Kb \\x1b\n")
	// The real escape is in reverse video, and the text that imitates one is not.
	startAtPTY(r, "show", id).wantExit(0, "\x1b[31m-old\x1b[m", "\x1b[32m+a\x1b[7m\\x1b\x1b[27m[2Kb \\x1b\x1b[m")
	startAtPTY(r, "list").wantExit(0, "\x1b[33m"+id[:12])
	for _, command := range []string{
		"NO_COLOR=1 neutron show $0", "TERM=dumb neutron show $0", "neutron show $0 | cat", "neutron show $0 --json",
		"git config color.ui never; neutron show $0", "git config color.ui false; neutron show $0",
	} {
		if screen := startProgramAtPTY(r, "sh", "-c", command, id).wantExit(0, "-old"); strings.Contains(screen, "\x1b") {
			t.Errorf("%s wrote an escape: %q", command, screen)
		}
	}
}

func TestPager(t *testing.T) {
	r, id := proposalForPTY(t, strings.Repeat("a line that is long enough to fill the pipe\n", 5000))
	r.Git("config", "core.pager", `echo "paged $LESS"; head -n 1`)
	if screen := startAtPTY(r, "show", id).wantExit(0, "paged FRX", "proposal "+id); strings.Contains(screen, "a line") {
		t.Error("the diff went past the pager")
	}
	startProgramAtPTY(r, "env", "LESS=S", "neutron", "show", id).wantExit(0, "paged S")
	startProgramAtPTY(r, "env", "GIT_PAGER=echo from the environment", "neutron", "show", id).wantExit(0, "from the environment")
	if out := r.Run("neutron", "show", id); strings.Contains(out, "paged") {
		t.Error("the pager ran without a terminal")
	}
	if out := r.Run("sh", "-c", "{ neutron show $0 2>&3; echo $? >&3; } 3>../said | head -n 1 >/dev/null; cat ../said", id); out != "0" {
		t.Errorf("a closed pipe gave %q", out)
	}

	// A pager that fails may have shown nothing, so nobody is asked to sign.
	r.Git("config", "core.pager", "exit 3")
	if screen := startAtPTY(r, "approve", id).wantExit(1, "the pager"); strings.Contains(screen, "[y/N]") {
		t.Error("it asked all the same")
	}
	r.Git("config", "core.pager", "no-such-pager")
	startAtPTY(r, "show", id, "--stat").wantExit(0, "1 file changed")

	r.Git("config", "core.pager", "echo paged; head -n 1")
	s := startAtPTY(r, "approve", id)
	s.answer("[y/N]", "y\n")
	s.wantExit(0, "paged", "Approved")
}
