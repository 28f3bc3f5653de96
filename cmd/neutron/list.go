package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/ops/session"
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

const shownAtAGlance = 10

// glance is what bare "neutron" does in a project: it says what is waiting, and
// what to type next. Anywhere else it has no answer, and the help is shown.
func glance(con *console) (*reply, error) {
	in := &invocation{console: con, ctx: context.Background()}
	if err := in.open(); fault.Is(err, fault.UnsupportedRepository) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	queue, err := do(in, query.List, query.ListRequest{})
	if fault.Is(err, fault.NotInitialized) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	drafts, err := do(in, session.ListDrafts, struct{}{})
	if err != nil {
		return nil, err
	}
	return &reply{text: func() { in.printGlance(queue.Proposals, drafts.Drafts) }}, nil
}

func (in *invocation) printGlance(proposals []query.Summary, drafts []session.DraftView) {
	if len(proposals)+len(drafts) == 0 {
		in.print("Nothing is waiting.")
		in.hint("start with 'neutron run -- COMMAND' or 'neutron propose'; 'neutron --help' lists the rest")
		return
	}
	if len(proposals) > 0 {
		in.printQueue(&query.Queue{Proposals: proposals[:min(len(proposals), shownAtAGlance)]})
	}
	if more := len(proposals) - shownAtAGlance; more > 0 {
		in.print("and %d more, in 'neutron list'", more)
	}
	running := len(slices.DeleteFunc(slices.Clone(drafts), func(d session.DraftView) bool { return !d.Running }))
	if len(drafts) > 0 {
		in.print("%s: %d running, %d kept.", safetext.Count(len(drafts), "draft"), running, len(drafts)-running)
	}
	if in.caller.Run != nil {
		in.hint("propose the draft's changes with 'neutron propose -m MESSAGE'")
		return
	}
	in.hintAtNext(proposals)
	if len(drafts) > 0 {
		in.hint("see the drafts with 'neutron draft list'")
	}
}

// hintAtNext names the most pressing step.
func (c *console) hintAtNext(proposals []query.Summary) {
	for _, step := range []struct {
		state proposal.State
		hint  string
	}{
		{proposal.NeedsRecovery, "finish or roll back the transaction of %s with 'neutron recover'"},
		{proposal.Damaged, "%s is damaged; run 'neutron doctor'"},
		{proposal.Approved, "apply it with 'neutron apply %s'"},
		{proposal.Pending, "go through them with 'neutron review', or start with 'neutron approve %s'"},
	} {
		if i := slices.IndexFunc(proposals, func(p query.Summary) bool {
			return p.State == step.state && p.Stale == "" && (!p.Elsewhere || p.State != proposal.Approved)
		}); i >= 0 {
			c.hint(step.hint, proposals[i].ID.Short())
			return
		}
	}
	if i := slices.IndexFunc(proposals, func(p query.Summary) bool { return p.Kept && !p.State.Open() }); i >= 0 {
		c.hint("get your edits back with 'neutron restore %s', or add --drop to forget them", proposals[i].ID.Short())
	}
}
