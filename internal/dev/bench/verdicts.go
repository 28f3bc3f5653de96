package main

import (
	"encoding/json"
	"log"
	"slices"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/verify"
)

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
