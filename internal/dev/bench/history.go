package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/verify"
)

const fewReceipts = "100 receipts"

var historyScenarios = []scenario{
	{name: "`verify` 1,000 commits", baseline: "`git log --format=%G?` (100 commits, times 10)", target: 1.0 / 25, prepare: func(l *lab) func() (sample, sample) {
		h, signed := l.history(1_000), l.signedCommits(100)
		return func() (sample, sample) {
			work, baseline := h.verify(1_000), signed.time("git", "log", "--format=%G?")
			if baseline.output != strings.TrimSpace(strings.Repeat("G\n", 100)) {
				log.Panicf("git did not find 100 good signatures: %q", baseline.output)
			}
			baseline.seconds *= 10
			return work, baseline
		}
	}},
	{name: "`verify` 10,000 commits", baseline: "1,000 commits", target: 12, targetMemoryRatio: 12, prepare: func(l *lab) func() (sample, sample) {
		large, small := l.history(10_000), l.history(1_000)
		return func() (sample, sample) { return large.verify(10_000), small.verify(1_000) }
	}},
	{name: "`verify` the last 10 commits, 10,000 receipts", baseline: fewReceipts, target: 1.3, prepare: func(l *lab) func() (sample, sample) {
		large, small := l.history(10_000), l.history(100)
		return func() (sample, sample) { return large.verify(10), small.verify(10) }
	}},
	{name: "`list` 3 proposals, 10,000 receipts", baseline: fewReceipts, target: 1.3, prepare: func(l *lab) func() (sample, sample) {
		large, small := l.history(10_000).scratch(), l.history(100).scratch()
		for range 3 {
			large.propose(10)
			small.propose(10)
		}
		return func() (sample, sample) { return large.neutron("list"), small.neutron("list") }
	}},
	{name: "`apply` 10 files, 10,000 receipts", baseline: fewReceipts, target: 1.3, prepare: func(l *lab) func() (sample, sample) {
		l.remarks = append(l.remarks, l.history(10_000).growth())
		large, small := l.history(10_000).scratch(), l.history(100).scratch()
		return func() (sample, sample) { return large.apply(10), small.apply(10) }
	}},
}

// verify times the check of the last commits, which must all be verified.
func (h history) verify(commits int) sample {
	return h.verifyPassing(fmt.Sprintf("HEAD~%d..HEAD", commits), commits, verify.Verified)
}

// scratch returns a fresh copy to work in, so that the history stays as it is.
func (h history) scratch() checkout {
	c := checkout{h.at(h.dir + "-scratch"), historyFiles}
	check(os.RemoveAll(c.dir))
	h.git("clone", "--quiet", "--template=", "--config", "neutron.autogc=false", "--config", "remote.origin.fetch=refs/neutron/*:refs/neutron/*", ".", c.dir)
	c.git("config", "--remove-section", "remote.origin")
	c.git("pack-refs", "--all")
	c.reset()
	return c
}

// growth takes changes through propose, approve and apply, and weighs the
// objects that the store's refs gain.
func (h history) growth() string {
	const changes = 20
	c := h.scratch()
	before := c.storeBytes()
	for range changes {
		id := c.propose(3).output
		c.neutron("approve", id, "--yes")
		c.neutron("apply", id)
		c.git("checkout", "--quiet", "--", ".")
	}
	loose := (c.storeBytes() - before) / changes
	c.git("gc", "--quiet")
	return fmt.Sprintf("With %d receipts stored, a change of 3 files adds %.1f KB of loose objects (payload, notes, ledger and audit log; bytes, not disk blocks), or %.1f KB after `git gc`. "+
		"Over the whole history, which has no audit log, a receipt takes %.1f KB packed.",
		h.receipts, loose/1e3, (c.storeBytes()-before)/changes/1e3, before/float64(h.receipts)/1e3)
}

// storeBytes is the size of the objects that only neutron's refs hold.
func (p place) storeBytes() float64 {
	return must(strconv.ParseFloat(p.git("rev-list", "--objects", "--disk-usage", "--glob=refs/neutron/*", "--not", "HEAD"), 64))
}

// signedCommits returns a history that git can check by itself.
func (l *lab) signedCommits(commits int) place {
	return l.repository(fmt.Sprintf("signed-%d", commits), func(p place) {
		p.write(".git/allowed-signers", testrepo.Admin.Email()+" "+testrepo.Admin.Public()+"\n")
		p.git("config", "gpg.format", "ssh")
		p.git("config", "gpg.ssh.allowedSignersFile", ".git/allowed-signers")
		p.git("config", "user.signingKey", filepath.Join(l.dir, "home", ".ssh", "id_ed25519"))
		for n := range commits {
			p.git("commit", "--quiet", "--allow-empty", "--gpg-sign", "--message", fmt.Sprint("Change ", n))
		}
		p.git("gc", "--quiet")
	})
}

// answer is what the benchmark reads of verify's JSON.
type answer struct {
	OK      bool
	Commits []verify.CommitReport
	Error   struct {
		Code    fault.Code
		Message string
	}
}

// timeVerify times a verify that must pass, or must fail as an unverified change.
func (p place) timeVerify(revisions string, passes bool) (sample, []verify.CommitReport) {
	s, status := p.timeUpTo(1, p.program, "verify", "--json", revisions)
	var a answer
	check(json.Unmarshal([]byte(s.output), &a))
	if a.OK != passes || (status == 0) != passes || !passes && a.Error.Code != fault.UnverifiedChange {
		log.Panicf("verify %s in %s: ok is %t, with status %d: %s", revisions, p.dir, a.OK, status, a.Error.Message)
	}
	s.output = ""
	return s, a.Commits
}

// verifyPassing times a verify that must pass so many commits, each with one of
// the given verdicts. A root of trust is not counted.
func (p place) verifyPassing(revisions string, commits int, verdicts ...verify.Verdict) sample {
	s, reports := p.timeVerify(revisions, true)
	if len(reports) > 0 && reports[0].Verdict == verify.RootOfTrust {
		reports = reports[1:]
	}
	if len(reports) != commits {
		log.Panicf("verify %s in %s judged %d commits, not %d", revisions, p.dir, len(reports), commits)
	}
	for _, report := range reports {
		p.expect(report, verdicts...)
	}
	return s
}

// approved are the verdicts that an attested change may get, wherever it lands.
var approved = []verify.Verdict{verify.Attested, verify.Carried, verify.Verified}

// approvedOrMerged adds the verdict of a merge that needs no approval.
var approvedOrMerged = append([]verify.Verdict{verify.CleanMerge}, approved...)

func (p place) expect(report verify.CommitReport, verdicts ...verify.Verdict) {
	if !slices.Contains(verdicts, report.Verdict) {
		log.Panicf("%s in %s is %s, not one of %v", report.Commit.Short(), p.dir, report.Verdict, verdicts)
	}
}
