package main

import (
	"fmt"
	"strings"

	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/ui/render"
	"github.com/neutron/neutron/internal/worktree"
)

func statusCommand() command {
	return command{
		name:    "status",
		summary: "show the state of a proposal, a transaction or this checkout",
		details: "ID is a proposal's id or a transaction's (tx-...). Without one, it prints this\n" +
			"checkout's id and what is waiting.",
		example:  "neutron status 3f2a9c",
		operands: "[ID]", maxOperands: 1,
		run: func(in *invocation) (*reply, error) {
			if !in.flags.Args().Present() {
				return call(in, query.Overview, struct{}{}, in.printCheckoutStatus)
			}
			return call(in, query.Status, ops.Target{ID: in.operand()}, in.printProposalStatus)
		},
	}
}

func (c *console) printCheckoutStatus(s *query.CheckoutStatus) {
	c.print("Checkout %s", s.Checkout)
	var counts []string
	for _, state := range s.States() {
		counts = append(counts, fmt.Sprintf("%d %s", s.Open[state], state))
	}
	if len(counts) == 0 {
		c.print("No proposal is open.")
	} else {
		c.print("Proposals: %s", strings.Join(counts, ", "))
	}
	switch u := s.Unfinished; {
	case s.Problem != "":
		c.printStyled(render.Red, "Problem:", " %s", s.Problem)
		c.hint("run 'neutron doctor'")
	case u != nil && u.Running:
		c.print("Transaction %s of %s is running.", u.Transaction, u.ID.Short())
	case u != nil:
		c.printStyled(render.Red, "Unfinished:", " transaction %s of %s", u.Transaction, u.ID.Short())
		c.hint("run 'neutron recover'")
	case len(counts) > 0:
		c.hint("see them with 'neutron list'")
	}
}

func (c *console) printProposalStatus(s *query.ProposalStatus) {
	c.printStyled(stateStyle(s.State), fmt.Sprintf("%s  %s", s.ID.Short(), s.State), "  %s", s.Subject)
	c.print("  proposed by %s at %s, %s", s.Proposer, stamp(s.Time), safetext.Count(s.Files, "file"))
	if s.Supersedes != "" {
		c.print("  replaces %s", s.Supersedes.Short())
	}
	if s.After != "" {
		c.print("  builds on %s, which is not applied", s.After.Short())
	}
	for _, note := range s.Notes {
		until := ""
		if !note.Expires.IsZero() {
			until = fmt.Sprintf(", for checkout %s until %s", note.Checkout.Short(), stamp(note.Expires))
		}
		c.print("  %s by %s at %s%s", note.Kind, note.By, stamp(note.Time), until)
		c.printQuoted(note.Message)
	}
	c.printFeedback(s)
	if s.Successor != "" {
		c.print("  superseded by %s", s.Successor.Short())
	}
	listed := s.Written == nil
	for _, tx := range s.Transactions {
		c.print("  transaction %s at %s: %s", tx.ID, stamp(tx.Time), strings.TrimSuffix(fmt.Sprintf("%s (%s)", tx.Status, tx.Error), " ()"))
		listed = listed || tx.ID == s.Transaction
	}
	if !listed {
		c.print("  transaction %s: %s", s.Transaction, s.Status)
	}
	for _, missing := range s.Missing {
		c.print("  needs %s", missing)
	}
	for _, trouble := range []string{s.Problem, s.Stale} {
		if trouble != "" {
			c.printStyled(render.Red, "  problem:", " %s", trouble)
		}
	}
	c.hintAtStatus(s)
}

func (c *console) printQuoted(message string) {
	for line := range strings.Lines(message) {
		c.print("    | %s", strings.TrimSuffix(line, "\n"))
	}
}

func (c *console) hintAtStatus(s *query.ProposalStatus) {
	switch id := s.ID.Short(); {
	case s.State == proposal.NeedsRecovery:
		c.hint("run 'neutron recover'")
	case s.State == proposal.Damaged:
		c.hint("run 'neutron doctor'")
	case s.Stale != "" && s.After != "":
		c.hint("run 'neutron refresh %s', or 'neutron refresh --all' for the whole stack", id)
	case s.Stale != "":
		c.hint("%s", worktree.StaleHint(s.ID))
	case s.Latest != "":
		c.hint("see the latest version with 'neutron status %s'", s.Latest.Short())
		if s.Kept {
			c.hint("'neutron restore %s' gives back the edits that were taken", id)
		}
	case s.Range != "" && s.State.Open():
		c.hint("review it, or record its receipt, with 'neutron attest %s'", s.Range)
	case s.State == proposal.Pending:
		c.hint("review it with 'neutron approve %s'", id)
	case s.State == proposal.Approved && s.Here && s.After != "":
		c.hint("apply it after %s, with 'neutron apply %s'", s.After.Short(), id)
	case s.State == proposal.Approved && s.Here:
		c.hint("apply it with 'neutron apply %s'", id)
	case s.State == proposal.Approved:
		c.hint("it can be applied in checkout %s, which is not this one", s.Checkout.Short())
	case s.Kept:
		c.hint("'neutron restore %s' gives back the edits that were taken", id)
	}
}
