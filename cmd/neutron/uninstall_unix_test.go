//go:build unix

package main

import (
	"testing"

	"github.com/gofrs/flock"
)

func TestUninstallAsks(t *testing.T) {
	r, id := proposalForPTY(t, "new\n")
	r.Git("config", "neutron.note", "\x1b[2J\nRemoved.")

	s := startAtPTY(r, "uninstall")
	s.answer("[y/N]", "n\n")
	wantOnScreen(t, s.wantExit(1, "[cancelled]"), map[string]int{id[:12]: 1, "\x1b[2J": 0, "\nRemoved.": 0})
	r.Run("neutron", "status", id)

	// Edits that are taken while the question is open were not on the list.
	s = startAtPTY(r, "uninstall")
	s.answer("[y/N]", "")
	r.Write("a.txt", "mine\n")
	taken := r.Run("neutron", "propose", "--take", "-m", "Late")
	s.answer("", "y\n")
	s.wantExit(1, "since the list was made")
	r.Run("neutron", "restore", taken)

	s = startAtPTY(r, "uninstall")
	s.answer("[y/N]", "y\n")
	wantOnScreen(t, s.wantExit(0, "\nRemoved."), map[string]int{"[y/N]": 1, id[:12]: 1})
	if left := r.Git("for-each-ref", "refs/neutron"); left != "" {
		t.Fatalf("these refs are left:\n%s", left)
	}
}

func TestUninstallRefusesWhileNeutronIsAtWork(t *testing.T) {
	r, id := proposalForPTY(t, "new\n")
	r.Git("worktree", "add", "--quiet", "../linked")

	run := startAtPTY(r, "-C", "../linked", "run", "--", "sh", "-c", "echo rea''dy; read -r line")
	run.answer("ready", "")
	wantOnScreen(t, startAtPTY(r, "uninstall", "--discard").wantExit(1, "is still running"), map[string]int{"[y/N]": 0})
	run.answer("", "\n")
	run.wantExit(0)

	lock := flock.New(r.Path(".git/neutron/lock"))
	r.Check(lock.Lock())
	defer func() { _ = lock.Close() }()
	startAtPTY(r, "uninstall", "--yes").wantExit(1, "is at work")
	r.Run("neutron", "status", id)
}
