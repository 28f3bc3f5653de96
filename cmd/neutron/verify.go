package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/plain"
	"github.com/neutron/neutron/internal/render"
	"github.com/neutron/neutron/verify"
)

func verifyCommand() command {
	return command{
		name:    "verify",
		summary: "check that receipts explain every change in some commits",
		details: "RANGE is BASE..HEAD, judged by BASE's policy, or one revision for its whole history.\n" +
			"Without it: what is ahead of the upstream, or else all of HEAD's history. It needs\n" +
			"no key and no network.",
		example:  "neutron verify origin/main..HEAD",
		operands: "[RANGE]", maxOperands: 1,
		flags: []cli.Flag{textFlag("id", "check the receipt of `ID` against the working tree instead")},
		run: func(in *invocation) (*reply, error) {
			switch {
			case in.flags.IsSet("id") && in.flags.Args().Present():
				return nil, fault.New(fault.InvalidInput, "verify checks a range or one receipt, not both").Next("leave out the range or --id")
			case in.flags.IsSet("id"):
				return call(in, ops.VerifyReceipt, ops.Target{ID: in.flags.String("id")}, in.printReceipt)
			case in.flags.Args().Present() && in.operand() == "":
				return nil, fault.New(fault.InvalidInput, "the range is empty text").Next("give BASE..HEAD, or no argument")
			}
			return call(in, ops.VerifyRange, ops.RangeRequest{Range: in.operand()}, in.printReport)
		},
	}
}

func (c *console) printReceipt(res *ops.ReceiptResult) {
	c.printStyled(render.Green, "verified", " %s: approved by %s, applied by %s; the working tree holds what it wrote to %s",
		res.ID.Short(), plain.List(res.Approvers), res.Applier, plain.List(res.Paths))
}

func (c *console) printReport(res *ops.RangeResult) {
	if len(res.Commits) == 0 {
		c.note("The range has no commits.")
	}
	earlier := 0
	for _, commit := range res.Commits {
		if commit.Verdict == verify.BeforePolicy {
			earlier++
		}
	}
	if earlier > 0 {
		c.print("(%s from before the policy, not checked)", plain.Count(earlier, "commit"))
	}
	for _, commit := range res.Commits {
		style, remark := render.Green, ""
		switch commit.Verdict {
		case verify.BeforePolicy:
			continue
		case verify.Unverified:
			style = render.Red
		case verify.RootOfTrust:
			style, remark = render.Yellow, " (adds the policy, and is taken on trust)"
		case verify.Ungoverned:
			remark = " (changes no governed path)"
		case verify.Verified:
			var ids []string
			for _, id := range commit.Artifacts {
				ids = append(ids, id.Short())
			}
			remark = fmt.Sprintf(" (by %s)", plain.List(ids))
		}
		c.printStyled(style, fmt.Sprintf("%-13s", commit.Verdict), " %s %s%s", commit.Commit.Short(), commit.Subject, remark)
		for _, failure := range commit.Failures {
			if failure.Path == "" {
				c.print("    %s", failure.Reason)
			} else {
				c.print("    %s: %s", failure.Path, failure.Reason)
			}
		}
	}
}
