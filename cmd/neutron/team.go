package main

import (
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/plain"
	"github.com/neutron/neutron/internal/render"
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
			confirm := func(r ops.Review) error {
				if in.flags.Bool("yes") {
					in.tellUnseen(r)
				}
				return in.confirm(func(w io.Writer, painter render.Painter) error {
					return render.Artifact(w, in.caller.Store, r.Artifact, render.Options{Painter: painter, Text: in.flags.Bool("text")})
				}, fmt.Sprintf("Attest the net change of %s..%s as %q?", r.Artifact.Base.Short(), r.Artifact.Head.Short(), r.Approver))
			}
			return call(in, ops.Attest, ops.AttestRequest{Range: in.operand(), Confirm: confirm}, in.printAttested)
		},
	}
}

func (c *console) printAttested(res *ops.Attestation) {
	span := res.Base.Short() + ".." + res.Head.Short()
	if res.Recorded {
		c.print("Attested %s as %s, approved by %s.", span, res.ID.Short(), plain.List(res.Approvers))
		c.hint("send the receipt with 'neutron sync'")
		return
	}
	c.print("Approved %s as %s, which has no receipt yet.", span, res.ID.Short())
	for _, missing := range res.Missing {
		c.print("It still needs %s.", missing)
	}
	c.hint("run 'neutron sync'; the next reviewer then runs 'neutron sync' and 'neutron attest %s'", span)
}

func syncCommand() command {
	return command{
		name:    "sync",
		summary: "exchange proposals, approvals and receipts with a remote",
		details: "REMOTE is a name or a URL. Takes the records that check out, reports the others, and\n" +
			"pushes without force. No local record is ever dropped.",
		example:  "neutron sync --fetch-only https://example.com/someone/fork.git",
		operands: "[REMOTE]", maxOperands: 1,
		flags: []cli.Flag{switchFlag("fetch-only", "send nothing")},
		run: func(in *invocation) (*reply, error) {
			req := ops.SyncRequest{Remote: git.Remote(in.operand()), FetchOnly: in.flags.Bool("fetch-only")}
			return call(in, ops.Sync, req, in.printSynced)
		},
	}
}

func (c *console) printSynced(res *ops.Synced) {
	c.partly = true
	for _, problem := range res.Problems {
		c.warn(plain.Line(problem))
	}
	c.print("Synced with %s: received %s, sent %s.", res.Remote, plain.Count(res.Received, "record"), plain.Count(res.Sent, "ref"))
}
