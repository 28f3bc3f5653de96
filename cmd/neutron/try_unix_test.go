//go:build linux || darwin

package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/neutron/neutron/internal/dev/testrepo"
)

func TestTrying(t *testing.T) { runScripts(t, "trying", nil) }

func proposalToTry(t *testing.T) (r *testrepo.Repo, id string) {
	t.Helper()
	r = projectForRun(t, "")
	return r, r.Run("neutron", "propose", "-m", "Drop the rules", "--delete", "AGENTS.md")
}

func wantNoTraceOfTry(r *testrepo.Repo, id string) {
	r.T.Helper()
	if left := r.Run("neutron", "draft", "list") + r.Git("for-each-ref", "refs/neutron/local/drafts"); left != "" {
		r.T.Errorf("the try left %s", left)
	}
	if _, err := os.Stat(r.Path(".git/neutron/facts/" + id + "/tried")); !os.IsNotExist(err) {
		r.T.Errorf("an outcome was recorded: %v", err)
	}
}

func TestCtrlCEndsATryWithNoOutcome(t *testing.T) {
	r, id := proposalToTry(t)
	s := startAtPTY(r, "try", id, "--", "sh", "-c", "echo work >work.txt; echo ready; exec cat")
	s.answer("ready", "\x03")
	s.wantExit(-1, "was interrupted")
	wantNoTraceOfTry(r, id)
}

// A test runner may catch the signal and exit with status 0, which is no pass.
func TestAStoppedTryDoesNotPass(t *testing.T) {
	r, id := proposalToTry(t)
	p := startPuppet(r, "try", id)
	p.must("trap 'exit 0' TERM")
	p.send("while sleep 0.05; do :; done")
	r.Check(p.cmd.Process.Signal(syscall.SIGTERM))
	if status := p.wait(); status != 1 {
		t.Errorf("exit status %d, want 1", status)
	}
	wantNoTraceOfTry(r, id)
}

func TestTheNextRunClearsAKilledTryAway(t *testing.T) {
	r, id := proposalToTry(t)
	p := startPuppet(r, "try", id)
	dir := p.must("echo work >work.txt; pwd")
	if listed := r.Run("neutron", "draft", "list", "--json"); !strings.Contains(listed, `"trying":"`+id) {
		t.Errorf("the live try is not in %s", listed)
	}
	r.Check(p.cmd.Process.Kill())
	p.wait()
	// The shell outlives neutron until it has read the end of its input.
	for running := true; running; {
		running = strings.Contains(r.Run("neutron", "draft", "list"), "running")
	}
	if listed := r.Run("neutron", "draft", "list"); listed != "" {
		t.Errorf("the killed try is listed: %s", listed)
	}
	if out := r.Run("neutron", "run", "--", "sh", "-c", "pwd; ls"); out != dir+"\nAGENTS.md" {
		t.Errorf("the next run saw %q", out)
	}
	wantNoTraceOfTry(r, id)
}

func TestCtrlCInTheHookKeepsTheDraft(t *testing.T) {
	r := projectForRun(t, "")
	r.Write(".git/hooks/pre-commit", "#!/bin/sh\necho fix >>work.txt; echo ready; exec cat /dev/tty\n")
	r.Check(os.Chmod(r.Path(".git/hooks/pre-commit"), 0o755))
	s := startAtPTY(r, "run", "--hooks", "--", "sh", "-c", "echo work >work.txt")
	s.answer("ready", "\x03")
	s.wantExit(1, "the pre-commit hook was interrupted", "is kept in")
	if listed := r.Run("neutron", "list"); listed != "" {
		t.Errorf("it was proposed: %s", listed)
	}
}
