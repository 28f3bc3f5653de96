//go:build unix

package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/neutron/neutron/internal/dev/testrepo"
)

// These tests count what a day's work costs a person at a terminal.

func dayRepo(t *testing.T) *testrepo.Repo {
	t.Helper()
	t.Parallel()
	r := testrepo.New(t)
	r.Git("config", "color.ui", "never")
	r.Write(".neutron/policy.toml", testrepo.Policy(""))
	r.Write("shared.txt", numbered("shared", 40))
	r.Write("mine.txt", "mine\n")
	r.Commit("Start")
	r.Git("branch", "-M", "main")
	return r
}

// numbered returns the lines "word 1" to "word count", with each pair of edits replaced.
func numbered(word string, count int, edits ...string) string {
	var text strings.Builder
	for i := range count {
		line := fmt.Sprintf("%s %d", word, i+1)
		if at := slices.Index(edits, line); at >= 0 {
			line = edits[at+1]
		}
		text.WriteString(line + "\n")
	}
	return text.String()
}

func proposeContent(r *testrepo.Repo, message, name, content string) string {
	r.Write("../proposed", content)
	return r.Run("neutron", "propose", "-m", message, "--set", name+"=../proposed")
}

// reviseFile makes the next version of a proposal, with other content in its one file.
func reviseFile(r *testrepo.Repo, id, content string) string {
	r.Write("../revised", content)
	return r.Run("env", "GIT_EDITOR=cp '"+r.Path("../revised")+"'", "neutron", "amend", id)
}

var changedLine = regexp.MustCompile(`(?m)^[-+].*`)

// wantLines requires that a screen shows exactly these added and removed lines.
func wantLines(t *testing.T, screen string, want ...string) {
	t.Helper()
	got := slices.DeleteFunc(changedLines(screen), func(line string) bool { return strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ") })
	if !slices.Equal(got, want) {
		t.Fatalf("the screen shows %q, want %q:\n%s", got, want, screen)
	}
}

func changedLines(screen string) []string {
	return changedLine.FindAllString(strings.ReplaceAll(screen, "\r", ""), -1)
}

func wantSignatures(r *testrepo.Repo, approvals, receipts int) {
	r.T.Helper()
	for kind, want := range map[[2]string]int{{"approvals", "approval"}: approvals, {"applied", "receipt"}: receipts} {
		out, _ := r.Command("git", "grep", "-h", "^neutron ", "refs/neutron/"+kind[0]).Output() // there may be no ref yet
		if got := strings.Count(string(out), "neutron "+kind[1]+" 1\n"); got != want {
			r.T.Fatalf("the store has %d %ss, want %d", got, kind[1], want)
		}
	}
}

func TestFiveChangesLandInOneCommand(t *testing.T) {
	r := dayRepo(t)
	r.Run("ssh-keygen", "-q", "-p", "-a", "1", "-N", "open sesame", "-f", r.Path("../home/.ssh/id_ed25519"))
	var want []string
	for i := 1; i <= 5; i++ {
		old, edited := fmt.Sprint("shared ", i*8-4), fmt.Sprint("agent ", i)
		proposeContent(r, fmt.Sprint("Change ", i), "shared.txt", numbered("shared", 40, old, edited))
		want = append(want, "-"+old, "+"+edited)
	}
	// The person edits another file before, at the question, at the passphrase and after each commit.
	r.Write("mine.txt", "before\n")
	reviewHook(r, "post-commit", "echo more >>mine.txt")
	s := startAtPTY(r, "land", "--all")
	s.answer("Land 5 proposals on main", "")
	r.Write("mine.txt", "at the question\n")
	s.answer("", "y\n")
	s.answer("passphrase", "")
	r.Write("mine.txt", "at the passphrase\n")
	s.answer("", "open sesame\n")
	screen := s.wantExit(0)

	shown := slices.DeleteFunc(changedLines(screen), func(line string) bool { return strings.Contains(line, "shared.txt") })
	if slices.Sort(shown); !slices.Equal(shown, slices.Sorted(slices.Values(want))) {
		t.Errorf("it showed %q, want each of %q once", shown, want)
	}
	for text, count := range map[string]int{"[y/N]": 1, "passphrase": 1, "Landed": 5} {
		if got := strings.Count(screen, text); got != count {
			t.Errorf("the screen has %q %d times, want %d:\n%s", text, got, count, screen)
		}
	}
	wantSignatures(r, 5, 5)
	r.Run("neutron", "verify", "HEAD~5..HEAD", "--strict")
	wantReviewedFile(r, "mine.txt", "at the passphrase\n"+strings.Repeat("more\n", 5))
}

func TestLandSignsOnlyWhatItShowed(t *testing.T) {
	r := dayRepo(t)
	id := proposeContent(r, "Change", "shared.txt", numbered("shared", 40, "shared 10", "agent"))
	other := proposeContent(r, "Other\x1b[2K", "other.txt", "other\n")

	// A "no" supersedes nothing.
	r.Write("mine.txt", "edited\n")
	r.Git("switch", "--quiet", "-c", "release")
	before := r.Git("for-each-ref", "refs/neutron/proposals", "refs/neutron/approvals")
	s := startAtPTY(r, "land", id, other)
	s.answer("[y/N]", "n\n")
	if screen := s.wantExit(1, "began on main, and is to land on release", "nothing was written"); strings.Contains(screen, "\x1b[2K") {
		t.Error("a subject's escape reached the terminal")
	}
	if after := r.Git("for-each-ref", "refs/neutron/proposals", "refs/neutron/approvals"); after != before {
		t.Fatalf("the store changed:\n%s", after)
	}

	// What was read is not shown again. What moves under it at the question is not signed.
	s = startAtPTY(r, "land", id)
	s.answer("[y/N]", "")
	r.Write("shared.txt", numbered("shared", 40, "shared 12", "committed"))
	r.Commit("Meanwhile")
	s.answer("", "y\n")
	wantLines(t, s.wantExit(1, "Nothing differs from "+id[:12]+", which you read", "have changed since it was shown"))

	// Nor is a version that an agent makes at the question.
	s = startAtPTY(r, "land", other, "--full")
	s.answer("[y/N]", "")
	reviseFile(r, other, "unseen\n")
	s.answer("", "y\n")
	wantLines(t, s.wantExit(1, "superseded"), "+other")
	wantSignatures(r, 0, 0)
}

func TestApproveChecksAgainBeforeItSigns(t *testing.T) {
	r := dayRepo(t)
	s := startAtPTY(r, "approve", proposeContent(r, "Change", "new.txt", "new\n"), "--apply")
	s.answer("[y/N]", "")
	r.Write("mine.txt", "edited\n")
	s.answer("", "y\n")
	s.wantExit(1, "project-state-mismatch", "nothing was written")
	wantSignatures(r, 0, 0)
}

func TestRevisionShowsOnlyItsLine(t *testing.T) {
	r := dayRepo(t)
	first := proposeContent(r, "Add", "new.txt", numbered("line", 77))
	s := startAtPTY(r, "approve", first)
	s.answer("[y/N]", "n\n")
	s.wantExit(1, "+line 77")
	r.Run("neutron", "request-changes", first, "-m", "Line 40")
	if screen := startAtPTY(r, "land", "--all").wantExit(0, "changes were requested"); strings.Contains(screen, "[y/N]") {
		t.Fatal("it offered a proposal that waits for its author")
	}

	second := reviseFile(r, first, numbered("line", 77, "line 40", "revised"))
	if whole := r.Run("neutron", "show", second); !strings.Contains(whole, "+line 77") {
		t.Errorf("a pipe did not get the whole change:\n%s", whole)
	}
	startAtPTY(r, "show", second, "--full").wantExit(0, "+line 77")

	third := reviseFile(r, second, numbered("line", 77, "line 40", "revised", "line 70", "again"))
	s = startAtPTY(r, "land", third)
	s.answer("[y/N]", "y\n")
	screen := s.wantExit(0, "This differs from "+second[:12]+", which you read", " line 67", " line 73", "--full")
	if wantLines(t, screen, "-line 70", "+again"); strings.Contains(screen, "line 66") {
		t.Errorf("it showed more than the context:\n%s", screen)
	}
}

func TestOnlyAPersonAtATerminalReads(t *testing.T) {
	r := dayRepo(t)
	first := proposeContent(r, "Add", "new.txt", numbered("line", 20000))
	for _, command := range []string{
		"neutron show $0 | cat", "neutron show $0 </dev/null", "neutron show $0 --json", "neutron show $0 --stat", "neutron show $0 --patch",
		"neutron run -- neutron show $0", "GIT_PAGER='head -n 1' neutron show $0",
	} {
		startProgramAtPTY(r, "sh", "-c", command, first).wantExit(0)
		if strings.Contains(r.Run("neutron", "show", first, "--json", "--stat"), `"read":true`) {
			t.Fatalf("%s marked it as read", command)
		}
	}
	startAtPTY(r, "show", first).wantExit(0)
	second := reviseFile(r, first, "short\n")
	wantSince := func(want bool, command ...string) {
		t.Helper()
		if out := r.Run("neutron", append(command, "show", second, "--json", "--stat")...); strings.Contains(out, `"only_read":true`) != want || strings.Contains(out, "since_approved") {
			t.Fatalf("%q printed %s", command, out)
		}
	}
	wantSince(true)
	// Nobody else's review is shortened by it.
	r.Check(testrepo.Maintainer.Save(r.Path("../maintainer")))
	r.Git("config", "neutron.signingKey", r.Path("../maintainer"))
	wantSince(false)
}

func TestRevisionOfARejectedProposal(t *testing.T) {
	r := dayRepo(t)
	first := proposeContent(r, "Add", "new.txt", numbered("line", 77))
	startAtPTY(r, "show", first).wantExit(0)
	r.Run("neutron", "reject", first, "-m", "No")
	r.Write("../revised", numbered("line", 77, "line 40", "revised"))
	revised := r.Run("neutron", "run", "--from", first, "--", "cp", r.Path("../revised"), "new.txt")
	wantLines(t, startAtPTY(r, "show", revised).wantExit(0, "which you read and which was rejected"), "-line 40", "+revised")

	// The rejected change itself is never waved through as "nothing differs".
	r.Run("neutron", "withdraw", revised)
	r.Write("../revised", numbered("line", 77))
	again := r.Run("neutron", "run", "--from", first, "-m", "Trust me", "--", "cp", r.Path("../revised"), "new.txt")
	startAtPTY(r, "show", again).wantExit(0, "+line 77")
}

func TestConflictShowsOnlyItsResolution(t *testing.T) {
	r := dayRepo(t)
	first := proposeContent(r, "First", "shared.txt", numbered("shared", 40, "shared 5", "first"))
	second := proposeContent(r, "Second", "shared.txt", numbered("shared", 40, "shared 5", "second")+numbered("added", 77))
	startAtPTY(r, "show", second).wantExit(0, "+added 77")
	r.Run("neutron", "land", first, "--yes")
	r.Write("../resolved", numbered("shared", 40, "shared 5", "both")+numbered("added", 77))
	resolved := r.Run("neutron", "run", "--from", second, "--", "cp", r.Path("../resolved"), "shared.txt")
	s := startAtPTY(r, "land", resolved)
	s.answer("[y/N]", "y\n")
	wantLines(t, s.wantExit(0, "a conflict was resolved"), resolution...)
}

var resolution = []string{"-<<<<<<< the checkout", "-first", "-=======", "-second", "->>>>>>> the change", "+both"}

func TestAttestShowsWhatIsUnexplained(t *testing.T) {
	r := dayRepo(t)
	commit := func(name, content string) { r.Write(name, content); r.Commit("Edit " + name) }
	attest := func(words string, args ...string) string {
		t.Helper()
		preview := r.Run("neutron", append([]string{"attest", "--show"}, args...)...)
		s := startAtPTY(r, append([]string{"attest"}, args...)...)
		s.answer("[y/N]", "y\n")
		screen := s.wantExit(0, words)
		if !slices.Equal(changedLines(preview), changedLines(screen)) {
			t.Fatalf("--show printed\n%s\nand attest\n%s", preview, screen)
		}
		return screen
	}
	r.Git("switch", "--quiet", "-c", "topic", "--track", "main")
	commit("shared.txt", numbered("shared", 40, "shared 5", "second")+numbered("added", 77))
	commit("check.txt", "check\n")
	attest("+added 77")
	wantSignatures(r, 1, 1)

	// A follow-up, and one that takes an approved file out.
	ours := numbered("shared", 40, "shared 5", "second") + numbered("added", 77, "added 40", "followed")
	commit("shared.txt", ours)
	wantLines(t, attest("which you approved"), "-added 40", "+followed")
	r.Git("rm", "--quiet", "check.txt")
	r.Commit("Drop the check")
	wantLines(t, attest("left out: check.txt"))

	// A conflict with another attested change, resolved in a merge and then in a squash.
	r.Git("switch", "--quiet", "main")
	commit("shared.txt", numbered("shared", 40, "shared 5", "first"))
	attest("+first", "HEAD")
	r.Git("switch", "--quiet", "topic")
	_ = r.Command("git", "merge", "main").Run() // it conflicts
	commit("shared.txt", strings.Replace(ours, "second", "both", 1))
	r.Git("switch", "--quiet", "-c", "squashed", "main")
	commit("shared.txt", strings.Replace(ours, "second", "both", 1))
	wantLines(t, r.Run("neutron", "attest", "--show", "main..squashed"), resolution...)
	wantLines(t, attest("a conflict was resolved", "main..topic"), resolution...)
	r.Run("neutron", "verify", "main..topic", "--strict")

	// Somebody else's approvals explain nothing.
	r.Check(testrepo.Maintainer.Save(r.Path("../maintainer")))
	r.Git("config", "neutron.signingKey", r.Path("../maintainer"))
	if shown := r.Run("neutron", "attest", "--show", "main..squashed"); !strings.Contains(shown, "+added 77") {
		t.Errorf("another person was shown only:\n%s", shown)
	}
	wantSignatures(r, 5, 5)
}

func TestAttestShowsARevertedChangeAgain(t *testing.T) {
	r := dayRepo(t)
	r.Write("door.txt", "open\n")
	r.Commit("Open")
	r.Run("neutron", "attest", "HEAD", "--yes")
	r.Git("revert", "--no-edit", "HEAD")
	r.Run("neutron", "attest", "HEAD", "--yes")
	r.Git("revert", "--no-edit", "HEAD")
	wantLines(t, r.Run("neutron", "attest", "--show", "HEAD"), "+open")
}

// In each case the whole change is no longer than what differs from the approval.
func TestAttestStartsFromTheBranchsOwnApprovals(t *testing.T) {
	r := dayRepo(t)
	commit := func(edits ...string) {
		r.Write("shared.txt", numbered("shared", 40, edits...))
		r.Commit(strings.Join(edits, " "))
	}
	shown := func(revisions string) string { return r.Run("neutron", "attest", "--show", revisions) }
	r.Git("switch", "--quiet", "-c", "topic")
	commit("shared 5", "check", "shared 30", "use")
	r.Run("neutron", "attest", "main..topic", "--yes")
	r.Git("branch", "attested")

	commit("shared 30", "use")
	wantLines(t, shown("main..topic"), "-check", "+shared 5")
	r.Git("reset", "--quiet", "--soft", "attested")
	r.Git("commit", "--quiet", "--amend", "-m", "Amended")
	wantLines(t, shown("main..topic"), "-check", "+shared 5")

	// Another branch's approval is no part of this one.
	r.Git("switch", "--quiet", "main")
	r.Write("shared.txt", numbered("shared", 40, "shared 5", "main"))
	r.Git("commit", "--quiet", "-am", "On main", "--date", "2020-01-01T00:00:00Z")
	wantLines(t, shown("HEAD"), "-shared 5", "+main")
	r.Run("neutron", "attest", "HEAD", "--yes")

	r.Git("switch", "--quiet", "attested")
	_ = r.Command("git", "merge", "main").Run() // it conflicts
	commit("shared 5", "main\ncheck", "shared 30", "use")
	wantLines(t, shown("main..attested"), "-<<<<<<< the checkout", "-=======", "->>>>>>> the change")
}
