package main

import (
	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/propose"
)

func undoCommand() command {
	return command{
		name:    "undo",
		summary: "propose the inverse of an applied change or a commit",
		details: "Prints the id of a new proposal, which needs approval like any other. ID may also\n" +
			"be a commit, or a range A..B. Without --merge, its files must be as it left them.",
		example:  "neutron undo HEAD~2 --merge",
		operands: "ID", minOperands: 1, maxOperands: 1,
		flags: []cli.Flag{switchFlag("merge", "keep later changes to its files; a conflict becomes a kept draft")},
		run: func(in *invocation) (*reply, error) {
			req := propose.UndoRequest{Target: ops.Target{ID: in.operand()}, Merge: in.flags.Bool("merge")}
			return call(in, propose.Undo, req, in.printUndone)
		},
	}
}

func (c *console) printUndone(res *propose.Undone) {
	if res.Merged == nil {
		c.printProposed(res.Proposed)
		return
	}
	c.note("The undo conflicts with later changes, and waits in the draft %s.", res.Run)
	c.printConflictDraft(res.Merged)
}
