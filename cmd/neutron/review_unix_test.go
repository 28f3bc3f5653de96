//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/refs"
)

const (
	escapeKey   = "\x1b[27u" // a bare ESC would merge with the key after it
	reviewReady = "x reject" // offered once the proposal has been checked
)

func reviewLines(edits ...string) string {
	var text strings.Builder
	for i := 1; i <= 30; i++ {
		fmt.Fprintf(&text, "line %d\n", i)
	}
	return strings.NewReplacer(edits...).Replace(text.String())
}

func reviewRepo(t *testing.T) *testrepo.Repo {
	t.Helper()
	t.Parallel()
	r := testrepo.New(t)
	r.Write(".neutron/policy.toml", testrepo.Policy(""))
	r.Write("a.txt", reviewLines())
	r.Write("b.txt", "old\n")
	r.Commit("Start")
	return r
}

// reviewPropose takes paths and contents in turns, and returns the short id.
func reviewPropose(r *testrepo.Repo, message string, files ...string) string {
	r.T.Helper()
	args := []string{"propose", "-m", message}
	for i := 0; i < len(files); i += 2 {
		source := fmt.Sprint("../source", i)
		r.Write(source, files[i+1])
		args = append(args, "--set", files[i]+"="+source)
	}
	return r.Run("neutron", args...)[:12]
}

func wantReviewed(r *testrepo.Repo, id, state string) (latest string) {
	r.T.Helper()
	var status struct{ State, Latest string }
	r.Check(json.Unmarshal([]byte(r.Run("neutron", "status", id, "--json")), &status))
	if status.State != state {
		r.T.Fatalf("%s is %s, want %s", id, status.State, state)
	}
	return status.Latest[:min(len(status.Latest), 12)]
}

func wantReviewedFile(r *testrepo.Repo, name, want string) {
	r.T.Helper()
	if got, err := os.ReadFile(r.Path(name)); string(got) != want {
		r.T.Fatalf("%s is %q (%v), want %q", name, got, err, want)
	}
}

// wantApprovals checks which versions were ever approved, in order, by the audit log.
func wantApprovals(r *testrepo.Repo, ids ...string) {
	r.T.Helper()
	var log struct{ Events []refs.Event }
	r.Check(json.Unmarshal([]byte(r.Run("neutron", "log", "--json")), &log))
	var signed []string
	for _, event := range slices.Backward(log.Events) {
		if event.Operation == "approve" && event.Evidence != "" {
			signed = append(signed, event.Artifact.Short())
		}
	}
	if !slices.Equal(signed, ids) {
		r.T.Fatalf("approvals were signed for %q, want %q", signed, ids)
	}
}

func reviewHook(r *testrepo.Repo, name, script string) {
	r.Write(".git/hooks/"+name, "#!/bin/sh\n"+script+"\n")
	r.Check(os.Chmod(r.Path(".git/hooks/"+name), 0o755))
}

func TestReviewApprovesAndApplies(t *testing.T) {
	r := reviewRepo(t)
	reviewHook(r, "pre-commit", `printf 'linted\033[2J\033]0;title\007\n'`)
	id := reviewPropose(r, "Renew b", "b.txt", "new\n")
	s := startReview(r, "--commit").see(id, "pending", "Renew b", "- old", "+ new", reviewReady)
	s.press("A").see("Approve, apply and commit "+id+" (1 file)?", "as admin@example.com, for this checkout", "y approve")
	s.press("y").see("Approved "+id, "Applied "+id+" to 1 path", "Committed as", " applied ", `linted\x1b[2J`, "+ new")
	s.press("a").see("is applied, so there is nothing to decide")
	s.press("q").exits(0).see("Applied "+id, "!Queue")
	wantReviewedFile(r, "b.txt", "new\n")
	r.Run("neutron", "verify", "HEAD~1..HEAD")

	var log struct{ Events []refs.Event }
	r.Check(json.Unmarshal([]byte(r.Run("neutron", "log", "--json")), &log))
	var calls []string
	for _, event := range log.Events {
		calls = append(calls, event.Client+" "+event.Operation)
	}
	if got := strings.Join(calls, ", "); got != "review apply, review approve, cli propose" {
		t.Errorf("the audit log has %s", got)
	}
}

func TestReviewAcceptsAPart(t *testing.T) {
	r := reviewRepo(t)
	id := reviewPropose(r, "Three things", "a.txt", reviewLines("line 2\n", "two\n", "line 28\n", "many\n"), "b.txt", "new\n", "c.txt", "c\n")
	s := startReview(r).see("[x] M a.txt", reviewReady)
	s.press("Da").see("Everything is left out")
	s.press("D] ").see("[~] M a.txt", "[ ] @@ -1,5 +1,5 @@ left out")
	s.press("\t\tj ").see("[ ] M b.txt", "2 of 3")
	s.press("A").see("Leave 1 file and 1 hunk out of "+id+"?", "y leave out")
	s.press("y").see("y approve and apply", "!M b.txt").press("l").see("+ many", "!+ two")
	part := wantReviewed(r, id, "superseded")
	s.see("─ "+part, "Approve and apply "+part+" (2 files)?").press("y").see("Applied " + part)
	wantReviewedFile(r, "a.txt", reviewLines("line 28\n", "many\n"))
	wantReviewedFile(r, "b.txt", "old\n")
	wantReviewedFile(r, "c.txt", "c\n")
}

func TestReviewCommentsAndRejects(t *testing.T) {
	r := reviewRepo(t)
	id := reviewPropose(r, "Spell it", "a.txt", reviewLines("line 2\n", "two\n"))
	s := startReview(r).see("+ two", reviewReady)
	s.press("]jjjc").see("Comment on a.txt:2:").press("Why?").see("enter comment").press("\r")
	s.see("Commented on a.txt:2", "┃ admin@example.com: Why?")
	s.press("x").see("Reject "+id, "enter reject").press("\rNot thos\x7f\x7fis" + escapeKey).see("!Reject " + id)
	s.press("x").see("> Not this", "enter reject").press("\x1b[200~\nway\x1b[201~").see("  way").press("\r").see("Rejected "+id, " rejected ")
	wantReviewed(r, id, "rejected")
	status := r.Run("neutron", "status", id)
	if !regexp.MustCompile(`(?s)a\.txt:2.*Why\?`).MatchString(status) || !regexp.MustCompile(`Not this\n.*way`).MatchString(status) {
		t.Errorf("the proposer is told:\n%s", status)
	}
}

func TestReviewSignsNothingIfTheTreeChangesDuringTheQuestion(t *testing.T) {
	r := reviewRepo(t)
	id := reviewPropose(r, "Spell it", "a.txt", reviewLines("line 2\n", "two\n"))
	s := startReview(r).see("+ two", reviewReady).press("A").see("y approve")
	r.Write("a.txt", reviewLines("line 28\n", "mine\n"))
	s.press("y").see("nothing was signed", "Nothing differs from "+id, "+ two", "y approve and apply").press("n").see(reviewReady)
	fresh := wantReviewed(r, id, "superseded")
	wantApprovals(r)
	s.press("a").see("Approve "+fresh, "y approve").press("y").see("Approved "+fresh, "A apply")
	wantReviewedFile(r, "a.txt", reviewLines("line 28\n", "mine\n"))
	s.press("A").see(fresh+" is approved", "y apply").press("y").see("Applied " + fresh)
	wantReviewedFile(r, "a.txt", reviewLines("line 2\n", "two\n", "line 28\n", "mine\n"))
}

func TestReviewKeepsTheChoiceOverARefresh(t *testing.T) {
	r := reviewRepo(t)
	r.Write("c.txt", reviewLines())
	r.Commit("More")
	both := reviewLines("line 2\n", "two\n", "line 28\n", "many\n")
	reviewPropose(r, "Three things", "a.txt", both, "b.txt", "new\n", "c.txt", both)
	r.Write("c.txt", reviewLines("line 15\n", "mine\n"))
	s := startReview(r).resize(80, 30).see("r refresh").press("] ldl] ").see("[~] M a.txt", "[ ] M b.txt", "[~] M c.txt")
	s.press("r").see("choice of hunks was reset in c.txt", "[~] M a.txt", "[ ] M b.txt", "[ ] M c.txt", "a approve the rest")
	s.press("A").see("Leave 2 files and 1 hunk out", "y leave out").press("y").see("y approve and apply").press("y").see("Applied ")
	wantReviewedFile(r, "a.txt", reviewLines("line 28\n", "many\n"))
	wantReviewedFile(r, "b.txt", "old\n")
}

func TestReviewOfAStackThatFailsToCommit(t *testing.T) {
	r := reviewRepo(t)
	reviewHook(r, "pre-commit", "exit 1")
	first := reviewPropose(r, "First", "b.txt", "new\n")
	second := r.Run("neutron", "propose", "-m", "Second", "--delete", "a.txt", "--after", first)[:12]
	s := startReview(r, "--commit", second).see(reviewReady).press("A").see(second+" builds on "+first, "!y approve")
	s.press("a").see("after: "+first).press("n").see(reviewReady).press("K").see("+ new", reviewReady)
	s.press("A").see("y approve").press("y").see("commit-failed", "git add --all", "ready to copy", `!\n`)
	s.press("q").exits(0)
	if !regexp.MustCompile(`\n +git add --all .* && git commit .*b\.txt'?\r\n`).MatchString(s.written()) {
		t.Errorf("the command is not on a line of its own:\n%s", s.text())
	}
}

func TestRestoreDropNeedsItsID(t *testing.T) {
	r := reviewRepo(t)
	r.Write("b.txt", "mine\n")
	r.Run("neutron", "propose", "-m", "Mine", "--take")
	startAtPTY(r, "restore", "--drop").wantExit(2, "restore needs ID")
	startAtPTY(r, "restore").wantExit(0, "Restored")
}

func TestReviewLeadsWithWhatDiffers(t *testing.T) {
	r := reviewRepo(t)
	id := reviewPropose(r, "Renew b", "b.txt", "new\n")
	r.Run("neutron", "approve", id, "--yes")
	r.Write("../editor", "echo newer >\"$1\"\n")
	s := startProgramAtPTY(r, "env", "GIT_EDITOR=sh "+r.Path("../editor"), "neutron", "amend", id)
	s.wantExit(0)
	startReview(r).see("This differs from "+id+", which you approved", "Since "+id+": b.txt", "- new", "+ newer", "!- old").
		press("l ").see("Press w for the whole change, to leave")
}

func TestReviewConfirmsOnlyWhatIsOnScreen(t *testing.T) {
	r := reviewRepo(t)
	s := startReview(r).see("Nothing is waiting")
	first := reviewPropose(r, "First", "b.txt", "first\n")
	s.see("+ first", reviewReady).press("ayyy").see("Approve "+first, "y approve")
	s.press("\x1b[200~y\x1b[201~Jy")
	second := reviewPropose(r, "Second", "b.txt", "second\n")
	r.Run("neutron", "withdraw", first)
	s.see("Second", " new ", "withdrawn", "─ "+first, "+ first", "Approve "+first, "y approve")
	s.press("y").see("✗ "+first+" was not approved", "withdrawn")
	s.press("J").see("+ second", reviewReady).press("a").see("Approve " + second).press("n").see("a approve")
	s.press("xunasked\r").see("> unasked", "enter reject")
	wantReviewed(r, second, "pending")
	s.Check(s.cmd.Process.Signal(syscall.SIGTERM))
	s.exits(1)
}

func TestReviewShowsEscapesAsText(t *testing.T) {
	r := reviewRepo(t)
	r.Env = append(r.Env, "NO_COLOR=1")
	long := strings.Repeat("日本語\t", 12) + strings.Repeat(" ", 90) + "hidden()"
	id := reviewPropose(r, "Hi\x1b]0;subject\a\n\nup\x1b[1Aover", "b.txt", "old\x1b[8m\rx\u202e\n"+long+"\n", "c\x1b[2J.bin", "\x00\x01\x02")
	r.Run("neutron", "comment", id, "b.txt:1", "-m", "see\x1b]52;c;eA==\a")
	s := startReview(r).resize(80, 50).see(`Hi\x1b]0;subject\x07`, `up\x1b[1Aover`, `+ old\x1b[8m\rx\u{202e}`, `"c\033[2J.bin"`, `see\x1b]52;c;eA==\x07`,
		"warning: b.txt:1: adds a bidirectional control", "hidden()", "Binary file, NOT SHOWN")
	s.press("Gt").see(`+ \x00\x01\x02`)
	s.resize(30, 5).see("window must be").resize(120, 50).see("Queue").press("s").see("│ 1 + old", "hidden()")
	s.press("?").see("Keys", "side by side").press("qq").exits(0)
	if found := regexp.MustCompile("\x1b\\](0|52);|\x1b\\[8m|\u202e|\x1b\\[([0-9]+;)*[349][0-8](;[0-9]+)*m").FindString(s.written()); found != "" {
		t.Errorf("the terminal got %q", found)
	}
}

func TestReviewAsksForThePassphrase(t *testing.T) {
	r := reviewRepo(t)
	r.Run("ssh-keygen", "-q", "-p", "-a", "1", "-N", "open sesame", "-f", r.Path("../home/.ssh/id_ed25519"))
	id := reviewPropose(r, "Renew b", "b.txt", "new\n")
	s := startReview(r).see("+ new", reviewReady).press("a").see("y approve").press("y").see("passphrase", "!Queue")
	s.press("\x03").see("Queue", "✗ "+id+" was not approved")
	wantReviewed(r, id, "pending")
	s.press("a").see("y approve").press("y")
	s.until("a second prompt", func(screen string) bool { return strings.Count(screen, "Enter passphrase") == 2 })
	s.press("open sesame\r").see("Queue", "Approved "+id).press("q").exits(0).see("!sesame")
	wantReviewed(r, id, "approved")
}

func TestReviewSearchesManyFiles(t *testing.T) {
	r := reviewRepo(t)
	var patch strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&patch, "--- /dev/null\n+++ b/d%d/f%04d\n@@ -0,0 +1 @@\n+Value %d;\n", i/100+10, i, i)
	}
	r.Write("../patch", patch.String())
	reviewPropose(r, "Another", "b.txt", "new\n")
	id := r.Run("neutron", "propose", "-m", "Many", "--patch", "../patch")
	s := startReview(r, id[:8]).see("+ Value 0;").press("/value 1500;\r").see("+ Value 1500;", "d25/f1500 1501/2000")
	s.press("G").see("+ Value 1999;", "· end").press("N").see("1501/2000").press("/VALUE\r").see(`No diff has "VALUE"`)
}
