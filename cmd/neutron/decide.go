package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/decide"
	"github.com/neutron/neutron/internal/ops/land"
	"github.com/neutron/neutron/internal/ops/propose"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/warn"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/ui/render"
	"github.com/neutron/neutron/internal/worktree"
)

func approveCommand() command {
	return command{
		name:    "approve",
		summary: "review a proposal and sign it",
		details: "Shows the diff, asks, and signs with your SSH key. The approval is good for one\n" +
			"apply in one checkout: the proposer's, unless --here, --for or --apply says otherwise.\n" +
			"Several ids go in order, up to the first refusal.",
		example:  "neutron approve 3f2a9c --apply --commit",
		operands: "ID...", minOperands: 1, maxOperands: -1,
		flags: []cli.Flag{
			switchFlag("yes", "sign without showing the diff or asking"),
			durationFlag("ttl", "let the approval expire after `DURATION`, which approval_ttl in the policy bounds"),
			switchFlag("here", "approve for this checkout"),
			textFlag("for", "approve for the checkout with the id `CHECKOUT`"),
			switchFlag("apply", "approve for this checkout, then apply"),
			switchFlag("commit", "with --apply, commit as well"),
			textSwitch(),
		},
		run: runApprove,
	}
}

func runApprove(in *invocation) (*reply, error) {
	f := in.flags
	switch {
	case f.Bool("commit") && !f.Bool("apply"):
		return nil, fault.New(fault.InvalidInput, "--commit needs --apply").Next("add --apply")
	case f.Bool("apply") && f.IsSet("for"):
		return nil, fault.New(fault.InvalidInput, "--apply approves for this checkout, so it cannot go with --for").Next("leave one of them out")
	case f.IsSet("ttl") && f.Duration("ttl") == 0:
		return nil, fault.New(fault.InvalidInput, "--ttl 0 is too short").Next("give a second or more, such as --ttl 30m")
	}
	return in.inOrder(in.approveOne)
}

func (in *invocation) approveOne(id string) (*reply, error) {
	f := in.flags
	req := decide.ApproveRequest{
		Target: ops.Target{ID: id}, TTL: f.Duration("ttl"),
		Here: f.Bool("here") || f.Bool("apply"), For: f.String("for"), Confirm: in.confirmApproval,
	}
	approved, err := do(in, decide.Approve, req)
	if err != nil {
		return nil, err
	}
	if !f.Bool("apply") {
		return &reply{approved, func() { in.printApproved(approved); in.hintAfterApproval(approved) }}, nil
	}
	applied, err := do(in, land.Apply, in.applyRequest(string(approved.ID)))
	if fault.Is(err, fault.ApprovalRequired) {
		err = fault.From(err).Next("your approval is stored; once the others have approved it for this checkout, run 'neutron apply %s'", approved.ID.Short())
	} else if (fault.Is(err, fault.SigningFailed) || in.ctx.Err() != nil) && err != nil && (applied == nil || applied.Status == apply.Untouched) {
		err = fault.From(err).Next("your approval is stored, and no file was written; run 'neutron apply %s'", approved.ID.Short())
	}
	both := &struct {
		*land.Outcome
		Note ops.NoteView `json:"note"`
		decide.Reviewed
	}{cmp.Or(applied, &land.Outcome{ID: approved.ID}), approved.Note, approved.Reviewed}
	return &reply{both, func() { in.printApproved(approved); in.printApplied(both.Outcome) }}, err
}

func (in *invocation) confirmApproval(r decide.Review) error {
	where := "this checkout"
	if !r.Here {
		where = "checkout " + r.Checkout.Short()
	}
	question := fmt.Sprintf("Approve %s as %q, for %s, for %s?", r.Artifact.ID.Short(), r.Approver, where, safetext.Duration(r.TTL))
	if r.Stale != "" {
		question = "It cannot be applied as things are: " + r.Stale + "\n" + question
	}
	if r.After != "" && in.flags.Bool("apply") {
		question = "It cannot be applied until " + r.After.Short() + " is.\n" + question
	}
	return in.confirmReview(r, question)
}

// confirmReview shows what is about to be signed, and asks.
func (in *invocation) confirmReview(r decide.Review, question string) error {
	if in.flags.Bool("yes") {
		in.tellUnseen(r)
	}
	return in.confirm(func(w io.Writer, painter render.Painter) error {
		return render.Artifact(w, in.caller.Blobs(), r.Artifact.ID, r.Artifact.Manifest, render.Options{Painter: painter, Text: in.flags.Bool("text"), Since: r.Since, Warnings: r.Warnings})
	}, question)
}

// tellUnseen prints what would be shown above the diff, for someone who skips the diff.
func (c *console) tellUnseen(r decide.Review) {
	if r.Since != nil {
		for _, line := range r.Since.Lines() {
			c.note("%s", line)
		}
	}
	for _, line := range warn.Lines(r.Warnings) {
		c.warn(line)
	}
	if r.Stale != "" {
		c.warn(r.Stale)
	}
}

func (c *console) printApproved(res *decide.Approved) {
	c.print("Approved %s as %s, for checkout %s, until %s.", res.ID.Short(), res.Note.By, res.Note.Checkout.Short(), stamp(res.Note.Expires))
}

func (in *invocation) hintAfterApproval(res *decide.Approved) {
	for _, missing := range res.Missing {
		in.note("It still needs %s.", missing)
	}
	switch {
	case res.Stale != "":
		in.hint("%s", worktree.StaleHint(res.ID))
	case res.State == proposal.Approved && res.After != "":
		in.hint("apply it after %s, with 'neutron apply %s'", res.After.Short(), res.ID.Short())
	case res.State == proposal.Approved && res.Here:
		in.hint("apply it with 'neutron apply %s'", res.ID.Short())
	case res.State == proposal.Approved:
		in.hint("in that checkout, run 'neutron apply %s'", res.ID.Short())
	}
}

func rejectCommand() command {
	return command{
		name:     "reject",
		summary:  "refuse a proposal, with a signed reason",
		example:  "neutron reject 3f2a9c -m 'This drops the timeout'",
		operands: "ID", minOperands: 1, maxOperands: 1,
		flags: []cli.Flag{messageFlag("tell the proposer `WHY`")},
		run:   closeWith(decide.Reject, "Rejected"),
	}
}

func withdrawCommand() command {
	return command{
		name:     "withdraw",
		summary:  "cancel a proposal",
		example:  "neutron withdraw 3f2a9c",
		operands: "ID", minOperands: 1, maxOperands: 1,
		flags: []cli.Flag{messageFlag("say `WHY`")},
		run:   closeWith(propose.Withdraw, "Withdrew"),
	}
}

func closeWith(op ops.Operation[ops.CloseRequest, *ops.Noted], verb string) func(*invocation) (*reply, error) {
	return func(in *invocation) (*reply, error) {
		return call(in, op, ops.CloseRequest{Target: ops.Target{ID: in.operand()}, Message: in.message()}, func(res *ops.Noted) {
			in.print("%s %s. It can no longer be applied.", verb, res.ID.Short())
			if res.Kept {
				in.hint("'neutron restore %s' gives back the edits that were taken", res.ID.Short())
			}
		})
	}
}

func revokeCommand() command {
	return command{
		name:    "revoke",
		summary: "take an approval back",
		details: "Before an apply, the proposal needs approval again. After it, the receipt no longer\n" +
			"counts that approval, and the commits that rest on it stop verifying.",
		example:  "neutron revoke 3f2a9c",
		operands: "ID", minOperands: 1, maxOperands: 1,
		flags: []cli.Flag{messageFlag("say `WHY`"), switchFlag("all", "revoke everyone's approvals, not only yours")},
		run: func(in *invocation) (*reply, error) {
			req := decide.RevokeRequest{Target: ops.Target{ID: in.operand()}, Message: in.message(), All: in.flags.Bool("all")}
			return call(in, decide.Revoke, req, func(res *ops.Noted) {
				if res.State != proposal.Applied {
					in.print("Revoked approval of %s, which is now %s.", res.ID.Short(), res.State)
					return
				}
				in.print("Revoked approval of %s, which was applied already. Its receipt no longer counts that approval.", res.ID.Short())
				in.hint("the files stay as they are; to take them back, run 'neutron undo %s'", res.ID.Short())
			})
		},
	}
}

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
