package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/internal/ops/decide"
	"github.com/neutron/neutron/internal/safetext"
)

func attestCommand() command {
	return command{
		name:    "attest",
		summary: "review and approve commits that exist already",
		details: "RANGE is BASE..HEAD, or one commit. Shows its net change, as a pull request does, asks,\n" +
			"and signs. Once enough people have, it records the receipt. It works from any branch\n" +
			"and leaves the working tree alone.",
		example:  "neutron attest origin/main..origin/bump-deps",
		operands: "RANGE", minOperands: 1, maxOperands: 1,
		flags: []cli.Flag{switchFlag("yes", "sign without showing the diff or asking"), textSwitch()},
		run: func(in *invocation) (*reply, error) {
			confirm := func(r decide.Review) error {
				return in.confirmReview(r, fmt.Sprintf("Attest the net change of %s..%s as %q?", r.Artifact.Base.Short(), r.Artifact.Head.Short(), r.Approver))
			}
			return call(in, decide.Attest, decide.AttestRequest{Range: in.operand(), Confirm: confirm}, in.printAttested)
		},
	}
}

func (c *console) printAttested(res *decide.Attestation) {
	span := res.Base.Short() + ".." + res.Head.Short()
	if res.Recorded {
		c.print("Attested %s as %s, approved by %s.", span, res.ID.Short(), safetext.List(res.Approvers))
		c.hint("send the receipt with 'neutron sync'")
		return
	}
	c.print("Approved %s as %s, which has no receipt yet.", span, res.ID.Short())
	for _, missing := range res.Missing {
		c.print("It still needs %s.", missing)
	}
	c.hint("run 'neutron sync'; the next reviewer then runs 'neutron sync' and 'neutron attest %s'", span)
}
