package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/decide"
	"github.com/neutron/neutron/internal/ops/propose"
	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/ui/render"
	"github.com/neutron/neutron/refs"
)

func commentCommand() command {
	return command{
		name:    "comment",
		summary: "leave a signed remark on a file or on lines of a proposal",
		details: "It decides nothing. The proposer reads it with 'neutron status', and 'neutron\n" +
			"request-changes' tells them to. Lines count in the proposed file, or in the old one\n" +
			"if the proposal deletes it.",
		example:  "neutron comment 3f2a9c src/retry.go:42-48 -m 'This never gives up'",
		operands: "ID PATH[:LINE[-LINE]]", minOperands: 2, maxOperands: 2,
		flags: []cli.Flag{messageFlag("say `TEXT`")},
		run: func(in *invocation) (*reply, error) {
			req := decide.CommentRequest{Target: ops.Target{ID: in.operand()}, Typed: in.flags.Args().Get(1), Message: in.message()}
			return call(in, decide.Comment, req, func(res *decide.Commented) {
				place := safetext.AtLines(res.Note.Path, res.Note.Line, res.EndLine)
				in.print("Commented on %s in %s [%s].", place, res.ID.Short(), proposal.FeedbackID(res.Note.Digest).Short())
				if res.State == proposal.Pending {
					in.hint("when you have said it all, send it back with 'neutron request-changes %s'", res.ID.Short())
				}
			})
		},
	}
}

func requestChangesCommand() command {
	return command{
		name:    "request-changes",
		summary: "send a proposal's comments back, and leave it open",
		details: "The request is signed, and 'neutron wait --feedback' returns on it. It stands until\n" +
			"the change is revised, or you approve it after all. It is no veto: to keep others'\n" +
			"approvals from being applied, reject the proposal.",
		example:  "neutron request-changes 3f2a9c -m 'Please add a test too'",
		operands: "ID", minOperands: 1, maxOperands: 1,
		flags: []cli.Flag{messageFlag("say `TEXT` besides the comments")},
		run: func(in *invocation) (*reply, error) {
			req := decide.ChangesRequest{Target: ops.Target{ID: in.operand()}, Message: in.message()}
			return call(in, decide.RequestChanges, req, func(res *decide.Requested) {
				id, with := res.ID.Short(), ""
				if res.Comments > 0 {
					with = ", with " + safetext.Count(res.Comments, "comment")
				}
				in.print("Requested changes to %s%s.", id, with)
				if res.State == proposal.Approved {
					in.warn("others have approved it, so it can still be applied; 'neutron revoke " + id + " --all' stops that")
				}
				in.hint("hand it to an agent with 'neutron run --from %s -- CMD'", id)
			})
		},
	}
}

func replyCommand() command {
	return command{
		name:    "reply",
		summary: "answer a comment, or a request for changes",
		details: "COMMENT is the id that 'neutron status ID' shows in brackets. A reply is not signed,\n" +
			"so it is shown as a claim, and never as a reviewer's feedback. A reply to a request,\n" +
			"or one to each of its comments, lets 'neutron wait --feedback' wait for the next.",
		example:  "neutron reply 3f2a9c 9c41d07e -m 'The caller sets a deadline'",
		operands: "ID COMMENT", minOperands: 2, maxOperands: 2,
		flags: []cli.Flag{messageFlag("say `TEXT`")},
		run: func(in *invocation) (*reply, error) {
			req := propose.ReplyRequest{Target: ops.Target{ID: in.operand()}, To: in.flags.Args().Get(1), Message: in.message()}
			return call(in, propose.Reply, req, func(res *propose.Replied) {
				in.print("Replied to %s in %s.", res.To.Short(), res.ID.Short())
				for _, request := range res.Unanswered {
					in.hint("a request for changes is still unanswered: revise the proposal, or run 'neutron reply %s %s -m TEXT'", res.ID.Short(), request.Short())
				}
			})
		},
	}
}

func waitCommand() command {
	return command{
		name:    "wait",
		summary: "block until a proposal is decided",
		details: "Follows the proposal through its versions, then prints its status. It exits with 0 if\n" +
			"that is approved or applied, and with 1 if it was turned down or the time ran out.\n" +
			"With --feedback, 0 can also mean that changes are requested. It watches this clone,\n" +
			"and does not sync.",
		example:  "neutron wait 3f2a9c --feedback --timeout 10m",
		operands: "ID", minOperands: 1, maxOperands: 1,
		flags: []cli.Flag{
			durationFlag("timeout", "give up after `DURATION`"),
			switchFlag("feedback", "also return on a request for changes that has no answer yet"),
		},
		run: func(in *invocation) (*reply, error) {
			req := query.WaitRequest{Target: ops.Target{ID: in.operand()}, Timeout: in.flags.Duration("timeout"), Feedback: in.flags.Bool("feedback")}
			if in.flags.IsSet("timeout") && req.Timeout == 0 {
				req.Timeout = 1 // look once
			}
			return call(in, query.Wait, req, in.printProposalStatus)
		},
	}
}

func (c *console) printFeedback(s *query.ProposalStatus) {
	for _, said := range s.Feedback {
		if said.Kind == refs.Rejection && said.Proposal == s.ID { // its text is among the notes
			c.print("  the rejection by %s has the id [%s]", said.By, said.ID.Short())
		} else {
			c.print("  %s", said.Heading(s.ID))
			c.printQuoted(said.Message)
		}
		if said.RepliesLeftOut > 0 {
			c.print("    %d earlier replies are left out", said.RepliesLeftOut)
		}
		for _, answer := range said.Replies {
			c.print("    %s", answer.Heading())
			for line := range strings.Lines(answer.Text) {
				c.print("      unsigned> %s", strings.TrimSuffix(line, "\n"))
			}
		}
	}
	if s.FeedbackProblem != "" {
		c.printStyled(render.Red, "  problem:", " %s", s.FeedbackProblem)
	}
}

// hintAtRequest says how to go on with a proposal to which changes are requested.
func (c *console) hintAtRequest(s *query.ProposalStatus) {
	id := s.ID.Short()
	if unanswered := s.Feedback.Unanswered(); len(unanswered) > 0 {
		c.hint("revise it with 'neutron run --from %s -- CMD' or 'neutron amend %[1]s', or answer with 'neutron reply %[1]s %s -m TEXT'", id, unanswered[0].ID.Short())
	} else {
		c.hint("the request was answered: run 'neutron approve %s', or 'neutron request-changes %[1]s' to insist", id)
	}
}
