//go:build unix

package main

import (
	"regexp"
	"strings"
	"testing"
)

const (
	clearLineKey = "\x15"
	pressEnter   = "Press Enter to return"
)

func TestReviewTriesACommand(t *testing.T) {
	r := reviewRepo(t)
	id := reviewPropose(r, "Renew b", "b.txt", "new\n")
	s := startReview(r).see(reviewReady).press("T").see("Try " + id).press("sed s/^/got-/ b.txt; exit 3").see("enter try").press("\r")
	s.see("got-new", pressEnter, "!Queue").press("\r").see("✗ "+id+" failed with status 3").seeRow(1, "✗")
	s.press("T").see("> sed s/^/got-/").press(clearLineKey + "grep -q new b.txt").see("enter try").press("\r")
	s.until("a second pause", func(screen string) bool { return strings.Count(screen, pressEnter) == 2 })
	s.press("\r").see("try passed: grep -q new b.txt").seeRow(1, "✓").press("q").exits(0)
	wantReviewedFile(r, "b.txt", "old\n")
	startReview(r).see(reviewReady).seeRow(1, "✓").press("T").see("> grep -q new b.txt")
}

func TestReviewOpensTheFileInTheEditor(t *testing.T) {
	r := reviewRepo(t)
	r.Write("../editor", `test $# = 1 && grep -q new "$1" && echo edited >"$1"`+"\n")
	r.Env = append(r.Env, "GIT_EDITOR=sh "+r.Path("../editor"))
	id := reviewPropose(r, "Two things", "b.txt", "new\n", "c.txt", "c\n")
	s := startReview(r).see(reviewReady, "read ·").press("lo").see("is "+id+" with your edits", "- new", "+ edited")
	s.see("─ " + wantReviewed(r, id, "superseded"))
	wantReviewedFile(r, "b.txt", "old\n")
}

func TestReviewOpensTheDiffTool(t *testing.T) {
	r := reviewRepo(t)
	r.Git("config", "diff.tool", "both")
	r.Git("config", "difftool.both.cmd", `echo "tool: $(cat "$LOCAL") to $(cat "$REMOTE")"`)
	r.Git("config", "difftool.prompt", "false")
	reviewPropose(r, "Two things", "a.txt", "other\n", "b.txt", "new\n")
	startReview(r).see(reviewReady).press("llO").see("tool: old to new", pressEnter, "!to other").press("\r").see("Queue", "!✗")
}

func TestReviewSavesAPatch(t *testing.T) {
	r := reviewRepo(t)
	r.Env = append(r.Env, "TMPDIR="+t.TempDir())
	id := reviewPropose(r, "Renew b", "b.txt", "new\r\n")
	s := startReview(r).see(reviewReady).press("p").see("Wrote the patch of " + id).press("q").exits(0)
	commands := regexp.MustCompile(`run: (git apply \S+)\r\n`).FindStringSubmatch(s.written())
	if commands == nil {
		t.Fatalf("no command is printed:\n%s", s.text())
	}
	r.Run("sh", "-c", commands[1])
	wantReviewedFile(r, "b.txt", "new\r\n")
}

func TestReviewSendsARangeCommentBack(t *testing.T) {
	r := reviewRepo(t)
	id := reviewPropose(r, "Add c", "c.txt", "one\ntwo\nthree\nfour\n")
	s := startReview(r).see("+ four", reviewReady).press("V").see("Move to a line of the proposal to start a range")
	s.press("ljV").see("c comment on c.txt:1").press(escapeKey).see(reviewReady)
	s.press("jjjVkk").see("c comment on c.txt:2-4").press("c").see("Comment on c.txt:2-4:").press("Too many").see("enter comment").press("\r")
	s.see("┃ admin@example.com, on lines 2-4: Too many")
	s.press("R").see("with its 1 comment", "enter request changes").press("\r").see("Requested changes to "+id, "H hand back").seeRow(1, " returned ")
	wantReviewed(r, id, "pending")

	r.Write("../agent", `grep -q 'Too many' "$NEUTRON_FEEDBACK" && grep -q c.txt:2-4 "$NEUTRON_FEEDBACK" && echo one >c.txt`+"\n")
	s.press("H").see("Hand " + id).press("true | true").see("enter run").press("\r").see("Give only words and quotes")
	s.press(clearLineKey + "sh " + r.Path("../agent")).see("enter run").press("\r").see(pressEnter).press("\r")
	s.see("is the next version of "+id, "This differs from "+id+", which you read").press("G").see("- four")
}

func TestReviewShowsAReplyAsUnsigned(t *testing.T) {
	r := reviewRepo(t)
	id := reviewPropose(r, "Renew b", "b.txt", "new\n")
	r.Run("neutron", "comment", id, "b.txt:1", "-m", "Why?")
	comment := regexp.MustCompile(`\[([0-9a-f]{8})\]`).FindStringSubmatch(r.Run("neutron", "status", id))[1]
	r.Run("neutron", "reply", id, comment, "-m", "Because\x1b[2J")
	startReview(r).see("↳ unsigned reply", `┆ Because\x1b[2J`)
}
