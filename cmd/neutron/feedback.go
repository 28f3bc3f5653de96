package main

import (
	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/decide"
	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/refs"
)

func commentCommand() command {
	return command{
		name:    "comment",
		summary: "leave a signed remark on a file or line of a proposal",
		details: "It decides nothing, and the proposer reads it with 'neutron status'. LINE counts in\n" +
			"the proposed file, or in the old one if the proposal deletes it.",
		example:  "neutron comment 3f2a9c src/retry.go:42 -m 'This never gives up'",
		operands: "ID PATH[:LINE]", minOperands: 2, maxOperands: 2,
		flags: []cli.Flag{messageFlag("say `TEXT`")},
		run: func(in *invocation) (*reply, error) {
			req := decide.CommentRequest{Target: ops.Target{ID: in.operand()}, Typed: in.flags.Args().Get(1), Message: in.message()}
			return call(in, decide.Comment, req, func(res *ops.Noted) {
				in.print("Commented on %s in %s.", safetext.AtLine(res.Note.Path, res.Note.Line), res.ID.Short())
			})
		},
	}
}

func waitCommand() command {
	return command{
		name:    "wait",
		summary: "block until a proposal is decided",
		details: "Follows the proposal through narrow, amend and refresh, then prints its status. It\n" +
			"exits with 0 if that is approved or applied, and with 1 if it was turned down or the\n" +
			"time ran out. It watches this clone, and does not sync.",
		example:  "neutron wait 3f2a9c --timeout 10m",
		operands: "ID", minOperands: 1, maxOperands: 1,
		flags: []cli.Flag{durationFlag("timeout", "give up after `DURATION`")},
		run: func(in *invocation) (*reply, error) {
			req := query.WaitRequest{Target: ops.Target{ID: in.operand()}, Timeout: in.flags.Duration("timeout")}
			if in.flags.IsSet("timeout") && req.Timeout == 0 {
				req.Timeout = 1 // look once
			}
			return call(in, query.Wait, req, in.printProposalStatus)
		},
	}
}

func (c *console) printFeedback(s *query.ProposalStatus) {
	for _, said := range s.Feedback {
		if said.Kind == refs.Rejection && said.Proposal == s.ID { // it is among the notes
			continue
		}
		var where string
		if said.Path != "" {
			where = " on " + safetext.AtLine(said.Path, said.Line)
		}
		if said.Proposal != s.ID {
			where += " in " + said.Proposal.Short()
		}
		c.print("  %s%s by %s at %s", said.Kind, where, said.By, stamp(said.Time))
		c.printQuoted(said.Message)
	}
}

func feedbackCommands() []command { return nil }
