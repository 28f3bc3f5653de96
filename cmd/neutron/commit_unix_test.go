//go:build unix

package main

import (
	"regexp"
	"strings"
	"testing"
)

func wantOnScreen(t *testing.T, screen string, counts map[string]int) {
	t.Helper()
	for text, want := range counts {
		if got := strings.Count(screen, text); got != want {
			t.Errorf("%q is on the screen %d times, want %d:\n%s", text, got, want, screen)
		}
	}
}

func TestCommitIsOneCommandOneQuestionOnePassphrase(t *testing.T) {
	r, key := keyedRepo(t, "open sesame", "-t", "ed25519")
	r.Write("a.txt", "old\n")
	r.Commit("Start")
	r.Run("neutron", "init", "--key", key)
	r.Git("init", "--quiet", "--bare", "../remote.git")
	r.Git("remote", "add", "origin", "../remote.git")
	r.Run("neutron", "hooks", "install")
	r.Git("push", "--quiet", "--set-upstream", "origin", "main")
	r.Env = append(r.Env, "NO_COLOR=1")
	agree := func(args ...string) string {
		s := startAtPTY(r, append([]string{"commit"}, args...)...)
		s.answer("[y/N]", "y\n")
		s.answer("passphrase", "open sesame\n")
		return s.wantExit(0, "Attested")
	}

	r.Write("a.txt", "new\n")
	wantOnScreen(t, agree("-am", "By hand"), map[string]int{"[y/N]": 1, "passphrase": 1, "-old": 1, "+new": 1})
	r.Git("push", "--quiet")

	// An amend shows only what it adds, and rewording asks nothing.
	r.Write("b.txt", "first\n")
	r.Git("add", "b.txt")
	agree("-m", "Add b")
	r.Write("a.txt", "newer\n")
	wantOnScreen(t, agree("-a", "--amend", "--no-edit"), map[string]int{"[y/N]": 1, "passphrase": 1, "+newer": 1, "+first": 0})
	wantOnScreen(t, startAtPTY(r, "commit", "--amend", "-m", "Reworded").wantExit(0), map[string]int{"[y/N]": 0, "passphrase": 0})
	r.Git("push", "--quiet")
}

func TestCommitAtTheTerminal(t *testing.T) {
	r, _ := proposalForPTY(t, "unused\n")
	r.Env = append(r.Env, "NO_COLOR=1", `GIT_EDITOR=test -t 0 && test -t 1 && printf 'Message? ' && read -r line && echo "$line" >`)
	r.Run("sh", "-c", `mkdir -p .git/hooks && printf '#!/bin/sh\necho formatted >>a.txt; git add a.txt\n' >.git/hooks/pre-commit && chmod +x .git/hooks/pre-commit`)

	// The editor has the terminal, and the diff has the hook's edit. No answer loses the commit.
	for _, keys := range []string{"n\n", "\x03"} {
		r.Write("a.txt", "typed "+keys+"\n")
		s := startAtPTY(r, "commit", "-a")
		s.answer("Message?", "Typed\n")
		s.answer("[y/N]", keys)
		screen := s.wantExit(1, "+formatted", "is made, but not attested", "[cancelled]")
		if subject, notes := r.Git("log", "-1", "--format=%s"), r.Git("for-each-ref", "refs/neutron/approvals"); subject != "Typed" || notes != "" {
			t.Fatalf("HEAD is %q and the notes are %q", subject, notes)
		}
		if keys == "n\n" {
			r.Run("sh", "-c", regexp.MustCompile(`git reset --soft \w+`).FindString(screen))
		} else {
			r.Run("sh", "-c", regexp.MustCompile(`neutron attest [\w.]+`).FindString(screen)+" --yes")
		}
	}
	r.Run("neutron", "verify")
}

func TestCommitOfAMergeShowsTheResolution(t *testing.T) {
	r, _ := proposalForPTY(t, "unused\n")
	r.Env = append(r.Env, "NO_COLOR=1")
	commit := func(branch string) {
		r.Write("a.txt", branch+"\n")
		r.Write(branch+".txt", "only on "+branch+"\n")
		r.Git("add", "--all")
		r.Run("neutron", "commit", "-m", branch, "--yes")
	}
	r.Git("branch", "topic")
	commit("main")
	r.Git("switch", "--quiet", "topic")
	commit("topic")
	if r.Command("git", "merge", "main").Run() == nil {
		t.Fatal("the merge has no conflict")
	}
	r.Write("a.txt", "resolved\n")
	s := startAtPTY(r, "commit", "-a", "--no-edit")
	s.answer("[y/N]", "y\n")
	wantOnScreen(t, s.wantExit(0, "+resolved"), map[string]int{"[y/N]": 1, "only on": 0})
	r.Run("neutron", "verify", "--strict", "main..topic")
}
