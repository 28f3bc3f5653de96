//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/fault"
)

// proposer drives the real binary in one checkout, for tests that are tables
// rather than stories.
type proposer struct {
	*testrepo.Repo
	git string // the program
}

func newProposer(t testing.TB) *proposer { return &proposer{testrepo.New(t), "git"} }

// start commits the policy and the files, which come as names and contents in turn.
func (p *proposer) start(files ...string) *proposer {
	p.T.Helper()
	p.Write(".neutron/policy.toml", testrepo.Policy(""))
	for ; len(files) > 0; files = files[2:] {
		p.Write(files[0], files[1])
	}
	p.Commit("Start")
	return p
}

func (p *proposer) Git(args ...string) string {
	p.T.Helper()
	return p.Run(p.git, args...)
}

func (p *proposer) Commit(message string) {
	p.T.Helper()
	p.Git("add", "--all")
	p.Git("commit", "--quiet", "--message", message)
}

// useNewGit switches to the git that .ci/run installs.
func (p *proposer) useNewGit() {
	dir := os.Getenv("NEUTRON_TEST_NEW_GIT_DIR")
	if dir == "" {
		p.T.Skip("needs git 2.45 or newer in NEUTRON_TEST_NEW_GIT_DIR")
	}
	p.git = filepath.Join(dir, "git")
	p.Env = append(p.Env, "PATH="+dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func (p *proposer) need(program string) {
	if _, err := exec.LookPath(program); err != nil {
		p.T.Skipf("needs %s on the PATH", program)
	}
}

// beside returns a path outside the working tree.
func (p *proposer) beside(name string) string { return filepath.Join(filepath.Dir(p.Dir), name) }

// save writes a file outside the working tree and returns its path.
func (p *proposer) save(name, content string) string {
	p.T.Helper()
	p.Check(os.WriteFile(p.beside(name), []byte(content), 0o666))
	return p.beside(name)
}

type proposerAnswer struct {
	OK    bool
	ID    string
	Paths []string
	Notes []string
	Error struct{ Code, Message, Hint string }
}

func (p *proposer) answerOf(cmd *exec.Cmd) (answer proposerAnswer) {
	p.T.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if json.Unmarshal(out, &answer) != nil || answer.OK != (err == nil) {
		p.T.Fatalf("%q: %v\n%s%s", cmd.Args, err, out, &stderr)
	}
	return answer
}

func (p *proposer) ask(args ...string) proposerAnswer {
	p.T.Helper()
	return p.answerOf(p.Command("neutron", append([]string{"--json"}, args...)...))
}

func (p *proposer) propose(source ...string) proposerAnswer {
	p.T.Helper()
	answer := p.ask(append([]string{"propose", "-m", "Change"}, source...)...)
	if !answer.OK {
		p.T.Fatalf("propose %q: %+v", source, answer.Error)
	}
	return answer
}

func (p *proposer) wantRefusal(answer proposerAnswer, code fault.Code, words string) {
	p.T.Helper()
	if e := answer.Error; e.Code != string(code) || !strings.Contains(e.Message, words) || e.Hint == "" {
		p.T.Fatalf("got %+v, want %s with %q and a hint", answer, code, words)
	}
}

func (p *proposer) wantFile(name, want string) {
	p.T.Helper()
	if got, err := os.ReadFile(p.Path(name)); err != nil || string(got) != want {
		p.T.Fatalf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (p *proposer) wantStatus(want string) {
	p.T.Helper()
	if got := p.Git("status", "--porcelain", "--untracked-files=all"); got != want {
		p.T.Fatalf("git status says %q, want %q", got, want)
	}
}

// land approves, applies, commits and verifies a proposal.
func (p *proposer) land(id string) {
	p.T.Helper()
	p.Run("neutron", "approve", id, "--yes", "--apply", "--commit")
	p.Run("neutron", "verify", "HEAD~1..HEAD")
}
