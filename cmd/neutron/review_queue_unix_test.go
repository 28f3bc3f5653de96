//go:build unix

package main

import (
	"regexp"
	"strings"
	"testing"
)

// seeRow waits until the nth row of the queue, from 1, matches a pattern.
func (s *reviewScreen) seeRow(n int, pattern string) *reviewScreen {
	s.T.Helper()
	want := regexp.MustCompile(pattern)
	s.until(pattern, func(screen string) bool {
		rows := strings.Split(screen, "\n")
		return n < len(rows) && want.MatchString(rows[n])
	})
	return s
}

func TestReviewLandsAQueueWithOneSignatureEach(t *testing.T) {
	r := reviewRepo(t)
	first := reviewPropose(r, "First", "a.txt", reviewLines("line 2\n", "two\n"))
	second := reviewPropose(r, "Second", "a.txt", reviewLines("line 28\n", "many\n"))
	third := reviewPropose(r, "Third", "b.txt", "new\n")
	s := startReview(r, "--commit", first).see("+ two", reviewReady)
	s.press("A").see("y approve").press("y").see("Applied "+first, "!+ two", "A refresh and apply")
	signed := []string{first}
	for range 2 {
		id := second
		if strings.Contains(s.text(), "─ "+third) { // proposals of the same second are in the order of their ids
			id = third
		}
		above, _, _ := strings.Cut(s.see("▌"+id[:7]).text(), "▌"+id[:7])
		row := strings.Count(above, "\n")
		s.see("read ·").press("A").see("Nothing differs from "+id+", which you read", "y approve")
		fresh := wantReviewed(r, id, "superseded")
		s.seeRow(row, "^▌"+fresh[:7]+" pending").see("Approve, apply and commit "+fresh, "!"+id[:7]+" superseded")
		s.press("y").see("Applied "+fresh).seeRow(row, fresh[:7]+" applied")
		if signed = append(signed, fresh); len(signed) < 3 {
			s.see("A refresh and apply")
		}
	}
	s.see("0 open").press("q").exits(0)
	wantApprovals(r, signed...)
	wantReviewedFile(r, "a.txt", reviewLines("line 2\n", "two\n", "line 28\n", "many\n"))
	r.Run("neutron", "verify", "HEAD~3..HEAD")
}

func TestReviewSignsNothingThatCannotBeCommitted(t *testing.T) {
	r := reviewRepo(t)
	reviewPropose(r, "Spell it", "a.txt", reviewLines("line 2\n", "two\n"))
	r.Write("a.txt", reviewLines("line 28\n", "mine\n"))
	startReview(r, "--commit").see("A refresh and apply").press("A").see("was not approved", "unverified-change", "!y approve")
	wantApprovals(r)
}

func TestReviewAsksBeforeARefreshCostsAnApproval(t *testing.T) {
	r := reviewRepo(t)
	id := reviewPropose(r, "Renew b", "b.txt", "new\n")
	r.Run("neutron", "approve", id, "--yes")
	r.Write("c.txt", "mine\n")
	s := startReview(r).see("A refresh and apply", "approval:").press("A").see("without its 1 approval", "y refresh").press("n").see("A refresh and apply")
	wantReviewed(r, id, "approved")
	s.press("A").see("y refresh").press("y").see("y approve and apply").press("y").see("Applied ")
	wantReviewedFile(r, "b.txt", "new\n")
}

func TestReviewSaysThatItBeganOnAnotherBranch(t *testing.T) {
	r := reviewRepo(t)
	id := reviewPropose(r, "Renew b", "b.txt", "new\n")
	r.Git("switch", "--quiet", "--create", "release")
	notice := "branch: " + id + " began on main, and is to land on release"
	s := startReview(r).see(reviewReady).seeRow(1, "Renew b +on main")
	s.press("A").see(notice, "y approve and apply").press("n").see(reviewReady, "!branch:")
	s.press("a").see("y approve").press("y").see("A apply")
	s.press("A").see(notice, "y apply")
}

func TestReviewKeepsTheRowOfANewVersion(t *testing.T) {
	r := reviewRepo(t)
	first := reviewPropose(r, "First", "b.txt", "first\n")
	s := startReview(r).see("+ first", reviewReady)
	reviewPropose(r, "Second", "c.txt", "second\n")
	s.seeRow(2, "Second")
	next := reviewRevise(r, first, "b.txt", "again\n")
	s.see(next+" is a newer version", "+ first").press("a").see("has a newer version", "!y approve")
	s.press("r").see("+ again").seeRow(1, "^▌"+next[:7]).seeRow(2, "Second").seeRow(3, "^ +│")

	s.press("J").see("+ second")
	last := reviewRevise(r, next, "b.txt", "at last\n")
	s.seeRow(1, "^ "+last[:7]+" pending +First +new").seeRow(2, "^▌.*Second")
}

func TestReviewMovesOnAfterEachDecision(t *testing.T) {
	r := reviewRepo(t)
	s := startReview(r).see("Nothing is waiting")
	var ids []string
	for i, name := range []string{"one", "two", "three", "four"} {
		ids = append(ids, reviewPropose(r, "Add "+name, name, name+"\n"))
		s.seeRow(i+1, "Add "+name)
	}
	s.press("J").see("+ two", reviewReady).press("a").see("y approve").press("y").see("Approved "+ids[1], "+ three", reviewReady)
	s.press("xNo").see("enter reject").press("\r").see("Rejected "+ids[2], "+ four", reviewReady)
	s.press("RMore").see("enter request changes").press("\r").see("Requested changes to "+ids[3], "+ one", reviewReady)
	s.press("a").see("y approve").press("y").see("Approved "+ids[0]).seeRow(1, "^▌").seeRow(4, " returned ")
}

func TestReviewShowsAndResolvesAConflict(t *testing.T) {
	r := reviewRepo(t)
	r.Write("../editor", `grep -q '^<<<<<<<' "$1" && echo both >"$1"`+"\n")
	r.Env = append(r.Env, "GIT_EDITOR=sh "+r.Path("../editor"))
	first := reviewPropose(r, "First", "b.txt", "first\n")
	s := startReview(r, "--commit").see(reviewReady)
	r.Write("../second", "second\n")
	second := r.Run("neutron", "propose", "-m", "Second", "--task", "T-7", "--set", "b.txt=../second")[:12]
	s.seeRow(1, "vs "+second[:4]).seeRow(2, "vs "+first[:4]+` \[T-7\]`).see("conflict: with " + second + ", in b.txt")

	s.press("A").see("y approve").press("y").see("Applied "+first, "conflict: with the checkout, in b.txt", "m resolve", "read ·").seeRow(2, "^▌"+second[:7]+" conflict")
	s.press("A").see("✗ "+second+" was not refreshed", "!y approve")
	s.press("m").see("is the next version of "+second, "a conflict was resolved", "+ both", reviewReady)
	s.press("A").see("y approve").press("y").see("Committed as")
	wantReviewedFile(r, "b.txt", "both\n")
	wantApprovals(r, first, wantReviewed(r, second, "superseded"))
}

func TestReviewKeepsAnUnresolvedConflictAsADraft(t *testing.T) {
	r := reviewRepo(t)
	r.Env = append(r.Env, "GIT_EDITOR=true")
	id := reviewPropose(r, "Renew b", "b.txt", "new\n")
	r.Write("b.txt", "mine\n")
	r.Commit("Mine")
	startReview(r).see("m resolve").press("m").see("The conflict was not resolved").press("q").exits(0)
	wantReviewed(r, id, "pending")
	if status := r.Run("neutron", "status"); !strings.Contains(status, "1 kept draft") {
		t.Errorf("the draft is gone:\n%s", status)
	}
}
