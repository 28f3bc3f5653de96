package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/plain"
	"github.com/neutron/neutron/internal/render"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/refs"
)

func listCommand() command {
	return command{
		name:    "list",
		summary: "list the open proposals",
		example: "neutron list --all",
		inRun:   true,
		flags:   []cli.Flag{switchFlag("all", "include applied and closed ones")},
		run: func(in *invocation) (*reply, error) {
			return call(in, ops.List, ops.ListRequest{All: in.flags.Bool("all")}, in.printQueue)
		},
	}
}

func stateStyle(state ops.State) render.Style {
	switch state {
	case ops.Approved, ops.Applied:
		return render.Green
	case ops.Pending, ops.Applying:
		return render.Yellow
	default:
		return render.Red
	}
}

func (c *console) printQueue(queue *ops.Queue) {
	if len(queue.Proposals) == 0 {
		c.note("No proposal is open.")
	}
	stale, width := false, len(ops.Withdrawn)
	for _, p := range queue.Proposals {
		width = max(width, len(p.State))
	}
	for _, p := range queue.Proposals {
		detail := fmt.Sprintf("%s (%s, %s)", p.Subject, plain.Count(p.Files, "file"), p.Proposer)
		if p.Files == 0 {
			detail = p.Problem
		} else if p.Kept {
			detail += " [edits kept]"
		}
		if p.After != "" && p.State.Open() {
			detail += " [after " + p.After.Short() + "]"
		}
		if p.Stale != "" {
			detail, stale = detail+" [stale]", true
		}
		c.printStyled(stateStyle(p.State), fmt.Sprintf("%s  %-*s", p.ID.Short(), width, p.State), "  %s", detail)
	}
	if stale {
		c.hint("bring the stale ones up to date with 'neutron refresh --all'")
	}
}

func textSwitch() cli.Flag { return switchFlag("text", "show binary and very large files as text too") }

func showCommand() command {
	return command{
		name:    "show",
		summary: "show a proposal's exact diff",
		details: "Draws the diff from the stored bytes after checking their digests. It runs no\n" +
			"external diff or textconv, and shows control and invisible characters as escapes.",
		example:  "neutron show 3f2a9c",
		operands: "ID", minOperands: 1, maxOperands: 1, inRun: true,
		flags: []cli.Flag{switchFlag("stat", "leave the diff out"), textSwitch(), switchFlag("attestation", "print its receipt as an in-toto statement instead")},
		run:   runShow,
	}
}

func runShow(in *invocation) (*reply, error) {
	if in.flags.Bool("attestation") {
		return call(in, ops.Export, ops.Target{ID: in.operand()}, func(statement *ops.Statement) {
			in.print("%s", plain.JSON(encodeJSON(statement)))
		})
	}
	shown, err := ops.Show.Call(in.ctx, in.caller, ops.Target{ID: in.operand()})
	if err != nil {
		return nil, err
	}
	opts := render.Options{Text: in.flags.Bool("text"), StatOnly: in.flags.Bool("stat"), Lead: shown.Since.Lead(), Warnings: shown.Warnings}
	if in.json {
		draw := func(changes []artifact.Change) string {
			var diff strings.Builder
			if !opts.StatOnly && err == nil {
				err = render.Diff(&diff, in.caller.Store, changes, opts)
			}
			return diff.String()
		}
		if shown.Diff = draw(shown.Changes); shown.Since != nil {
			shown.Since.Diff, shown.Since.ContextDiff = draw(shown.Since.Changes), draw(shown.Since.Context)
		}
		return &reply{value: shown}, err
	}
	err = in.page(os.Stdout, func(w io.Writer, painter render.Painter) error {
		opts.Painter = painter
		return render.Artifact(w, in.caller.Store, shown.Artifact, opts)
	})
	if errors.Is(err, syscall.EPIPE) {
		return nil, nil
	}
	return nil, err
}

func statusCommand() command {
	return command{
		name:    "status",
		summary: "say where a proposal, a transaction or this checkout stands",
		details: "ID is a proposal's id or a transaction's (tx-...). Without one, it prints this\n" +
			"checkout's id and what is waiting.",
		example:  "neutron status 3f2a9c",
		operands: "[ID]", maxOperands: 1, inRun: true,
		run: func(in *invocation) (*reply, error) {
			if !in.flags.Args().Present() {
				return call(in, ops.Overview, struct{}{}, in.printSituation)
			}
			return call(in, ops.Status, ops.Target{ID: in.operand()}, in.printStanding)
		},
	}
}

func (c *console) printSituation(s *ops.Situation) {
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

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (c *console) printStanding(s *ops.Standing) {
	c.printStyled(stateStyle(s.State), fmt.Sprintf("%s  %s", s.ID.Short(), s.State), "  %s", s.Subject)
	c.print("  proposed by %s at %s, %s", s.Proposer, stamp(s.Time), plain.Count(s.Files, "file"))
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
	for _, said := range s.Feedback {
		if said.Kind == refs.Rejection && said.Proposal == s.ID { // it is among the notes
			continue
		}
		var where string
		if said.Path != "" {
			where = " on " + placeOf(said.Path, said.Line)
		}
		if said.Proposal != s.ID {
			where += " in " + said.Proposal.Short()
		}
		c.print("  %s%s by %s at %s", said.Kind, where, said.By, stamp(said.Time))
		c.printQuoted(said.Message)
	}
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
	c.hintAtStanding(s)
}

func (c *console) printQuoted(message string) {
	for line := range strings.Lines(message) {
		c.print("    | %s", strings.TrimSuffix(line, "\n"))
	}
}

func placeOf(path artifact.Path, line int) string {
	if line == 0 {
		return path.String()
	}
	return fmt.Sprintf("%s:%d", path, line)
}

func (c *console) hintAtStanding(s *ops.Standing) {
	switch id := s.ID.Short(); {
	case s.State == ops.NeedsRecovery:
		c.hint("run 'neutron recover'")
	case s.State == ops.Damaged:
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
	case s.State == ops.Pending:
		c.hint("review it with 'neutron approve %s'", id)
	case s.State == ops.Approved && s.Here && s.After != "":
		c.hint("apply it after %s, with 'neutron apply %s'", s.After.Short(), id)
	case s.State == ops.Approved && s.Here:
		c.hint("apply it with 'neutron apply %s'", id)
	case s.State == ops.Approved:
		c.hint("it can be applied in checkout %s, which is not this one", s.Checkout.Short())
	case s.Kept:
		c.hint("'neutron restore %s' gives back the edits that were taken", id)
	}
}
