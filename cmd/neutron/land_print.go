package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/neutron/neutron/internal/ops/decide"
	"github.com/neutron/neutron/internal/ops/land"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/ui/render"
)

// confirmLanding shows the changes that can land, in one pager, and asks once.
func (in *invocation) confirmLanding(plan *land.Planned) error {
	var reviews []shownReview
	var summary, warnings []string
	for _, step := range plan.Steps {
		if step.Refusal != nil {
			summary = append(summary, fmt.Sprintf("  pass over  %s  %s: %v", step.Open.Short(), step.Subject, step.Refusal))
			continue
		}
		reviews = append(reviews, shownReview{step.Open, decide.Review{Artifact: step.Change, Warnings: step.Warnings, Since: step.Since}})
		summary = append(summary, fmt.Sprintf("  land       %s  %s", step.Open.Short(), step.Subject))
		for _, note := range step.Notes {
			summary = append(summary, "             note: "+note)
		}
		if step.Elsewhere != "" {
			warnings = append(warnings, step.Elsewhere)
		}
	}
	if len(reviews) == 0 {
		return nil
	}
	if in.flags.Bool("yes") {
		for _, warning := range warnings {
			in.warn(warning)
		}
	}
	question := fmt.Sprintf("Land %s on %s as %q?", safetext.Count(len(reviews), "proposal"), plan.Onto.BranchName(), plan.Approver)
	lines := slices.Concat(summary, warnings, []string{question})
	for i, line := range lines { // a subject must not pass for a line of the question
		lines[i] = safetext.Line(line)
	}
	return in.confirmReviews(reviews, strings.Join(lines, "\n"))
}

func (c *console) printLanded(res *landResult) {
	switch id := res.ID.Short(); res.Outcome {
	case landed:
		as := " (nothing was left to commit)"
		if res.Commit != "" {
			as = " as " + res.Commit.Short()
		}
		c.printStyled(render.Green, "Landed", " %s%s: %s", id, as, res.Subject)
	case passedOver, alreadyThere, sentBack:
		c.printStyled(render.Yellow, "Passed over", " %s: %s", id, res.Subject)
		c.print("  %s", res.Error.Message)
		c.print("  %s", res.Error.Hint)
	}
}

func (in *invocation) printLandReport(report *landReport) {
	if left := report.idsWith(notTried); len(left) > 0 {
		in.note("Stopped with these still to do: %s", strings.Join(left, " "))
	}
	switch done := len(report.idsWith(landed)); {
	case len(report.Results) == 0:
		in.note("No proposal waits in this checkout.")
	case done > 0 && in.flags.IsSet("branch"):
		in.note("%s has %s. The checkout is as it was.", report.Branch.BranchName(), safetext.Count(done, "new commit"))
	}
}
