//go:build unix

package main

import (
	"os"
	"strings"
	"testing"
)

func TestComfort(t *testing.T) { runScripts(t, "comfort", nil) }

func TestOnlyCandidateNeedsNoID(t *testing.T) {
	r, id := proposalForPTY(t, "new\n")
	startAtPTY(r, "show").wantExit(0, "Only "+id[:12]+" is open: Change", "+new")
	startAtPTY(r, "apply").wantExit(2, "no proposal is approved")
	startAtPTY(r, "refresh").wantExit(2, "no proposal is stale")
	startAtPTY(r, "approve", "--yes").wantExit(2, "approve needs ID")
	startAtPTY(r, "show", "--json").wantExit(2, "show needs ID")
	s := startAtPTY(r, "approve")
	s.answer("Approve "+id[:12], "y\n")
	s.wantExit(0, "Approved")

	other := r.Run("neutron", "propose", "-m", "Other", "--delete", "a.txt")
	startAtPTY(r, "withdraw").wantExit(2, "2 proposals are open", id[:12], other[:12])
	startAtPTY(r, "apply", "--commit").wantExit(0, "Applied "+id[:12], "Committed")
	startAtPTY(r, "reject", "-m", "No").wantExit(0, "Rejected "+other[:12])
}

func TestLongWorkShowsProgressAtATerminal(t *testing.T) {
	r, _ := proposalForPTY(t, "new\n")
	r.Write("../hold", "")
	r.Write(".git/info/attributes", "a.txt filter=slow\n")
	r.Git("config", "filter.slow.clean", "while test -e '"+r.Path("../hold")+"'; do sleep 0.05; done; cat")
	r.Write("a.txt", "edited\n")
	s := startAtPTY(r, "propose", "-m", "Slow", "--set", "b.txt=../new")
	s.answer("Reading the working tree, ", "")
	r.Check(os.Remove(r.Path("../hold")))
	screen := s.wantExit(0)
	if _, last, _ := strings.Cut(screen[strings.LastIndex(screen, " s\x1b[K"):], "\r\x1b[K"); !strings.Contains(last, "Proposed") {
		t.Errorf("the line was not cleared before the result: %q", screen)
	}
}
