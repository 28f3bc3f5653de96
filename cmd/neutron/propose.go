package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/safetext"
)

func proposeCommand() command {
	return command{
		name:    "propose",
		summary: "store a change for review, and print its id",
		details: "Give one source. Only --take writes to the working tree. Paths start at the root\n" +
			"of the repository, unless they start with ./",
		example:  "git diff --binary main topic | neutron propose -m 'Fix the retry loop' --patch -",
		operands: "[PATH...]", maxOperands: -1, inRun: true,
		flags: []cli.Flag{
			messageFlag("describe the change with `MESSAGE`; a mailbox or a single commit brings its own"),
			textFlag("patch", "read a diff, mailbox or '*** Begin Patch' envelope from `FILE`, or - for stdin"),
			switchFlag("take", "move uncommitted edits, all or those at PATH, into the proposal"),
			textFlag("from", "take what the commits `REV` or A..B changed"),
			textFlag("dir", "take how the copy of the project in `DIR` differs"),
			listFlag("set", "give a path a file's content, as `PATH=FILE`"),
			listFlag("delete", "delete the file at `PATH`"),
			textFlag("after", "build on the result of the open proposal `ID`"),
			textFlag("task", "tag the proposal with the name or number `TASK`"),
		},
		run: func(in *invocation) (*reply, error) {
			f := in.flags
			req := ops.ProposeRequest{
				Intent: ops.Intent{Message: in.message(), Task: f.String("task"), After: f.String("after")},
				Patch:  f.String("patch"), From: f.String("from"), Dir: f.String("dir"),
				Set: f.StringSlice("set"), Delete: f.StringSlice("delete"), Take: f.Bool("take"), TakePaths: f.Args().Slice(),
				Stdin: os.Stdin,
			}
			if in.caller.Run != nil {
				return in.proposeInRun(req)
			}
			return call(in, ops.Propose, req, in.printProposed)
		},
	}
}

func undoCommand() command {
	return command{
		name:     "undo",
		summary:  "propose the exact inverse of an applied change",
		details:  "Prints the id of a new proposal, which needs approval like any other.",
		example:  "neutron undo 3f2a9c",
		operands: "ID", minOperands: 1, maxOperands: 1, inRun: true,
		run: func(in *invocation) (*reply, error) {
			return call(in, ops.Undo, ops.Target{ID: in.operand()}, in.printProposed)
		},
	}
}

func (c *console) printProposed(res *ops.Proposed) {
	for _, note := range res.Notes {
		c.note("note: %s", note)
	}
	c.print("%s", res.ID)
	id := res.ID.Short()
	if res.Existing {
		c.note("This change is open already, as %s.", id)
	} else {
		c.note("Proposed a change to %s.", safetext.List(res.Paths))
	}
	if res.After != "" {
		c.note("It builds on %s.", res.After.Short())
	}
	switch {
	case res.Written == nil:
	case res.Status == apply.Taken:
		c.note("Those paths are as in HEAD again. 'neutron restore %s' gives your edits back.", id)
	default:
		c.partly = true
		if res.Status != apply.Unfinished {
			c.note("The proposal is stored, but your edits are still in the working tree.")
		}
		return
	}
	c.hint("review it with 'neutron approve %s'", id)
}

func restoreCommand() command {
	return command{
		name:    "restore",
		summary: "give back the edits that 'propose --take' moved",
		details: "Works in the checkout that they came from, whatever became of the proposal. The\n" +
			"edits come back unstaged and unapproved, and leave no receipt. ID may be a later\n" +
			"version of the proposal that took them.",
		example:  "neutron restore 3f2a9c",
		operands: "ID", minOperands: 1, maxOperands: 1,
		flags: []cli.Flag{switchFlag("drop", "forget the edits instead")},
		run: func(in *invocation) (*reply, error) {
			req := ops.RestoreRequest{Target: ops.Target{ID: in.operand()}, Drop: in.flags.Bool("drop")}
			return call(in, ops.Restore, req, func(res *ops.Outcome) {
				in.printKept(res)
				switch {
				case req.Drop:
					in.print("Dropped the edits that were kept for %s.", res.ID.Short())
				case res.Status == apply.Restored:
					in.print("Restored your edits to %s. They are not approved.", safetext.List(res.Invalidated))
				}
				if len(res.StillKept) > 0 {
					in.warn("your edits to " + safetext.List(res.StillKept) + " conflict with later changes, and stay kept")
					in.hint("read them with 'git show %s/PATH'; 'neutron restore --drop %s' forgets them", res.Location, res.ID.Short())
				}
			})
		},
	}
}
