package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/ui/render"
)

func listCommand() command {
	return command{
		name:    "list",
		summary: "list the open proposals",
		example: "neutron list --all",
		flags:   []cli.Flag{switchFlag("all", "include applied and closed ones")},
		run: func(in *invocation) (*reply, error) {
			return call(in, query.List, query.ListRequest{All: in.flags.Bool("all")}, in.printQueue)
		},
	}
}

func stateStyle(state proposal.State) render.Style {
	switch state {
	case proposal.Approved, proposal.Applied:
		return render.Green
	case proposal.Pending, proposal.Applying:
		return render.Yellow
	default:
		return render.Red
	}
}

func (c *console) printQueue(queue *query.Queue) {
	if len(queue.Proposals) == 0 {
		c.note("No proposal is open.")
	}
	stale, width := false, len(proposal.Withdrawn)
	for _, p := range queue.Proposals {
		width = max(width, len(p.State))
	}
	for _, p := range queue.Proposals {
		detail := fmt.Sprintf("%s (%s, %s)", p.Subject, safetext.Count(p.Files, "file"), p.Proposer)
		if p.Files == 0 {
			detail = p.Problem
		} else if p.Kept {
			detail += " [edits kept]"
		}
		if p.After != "" && p.State.Open() {
			detail += " [after " + p.After.Short() + "]"
		}
		if p.Elsewhere {
			detail += " [other checkout]"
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
