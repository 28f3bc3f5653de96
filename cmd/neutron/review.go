package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ui/review"
)

func reviewCommand() command {
	return command{
		name:    "review",
		summary: "read and decide proposals in a terminal UI",
		details: "Shows the queue and each diff. One key approves, applies, rejects, comments,\n" +
			"requests changes, runs your tests or opens your editor. A stale proposal is refreshed\n" +
			"before it is applied, and files and hunks can be left out. Press ? for the keys.",
		example:  "neutron review --commit",
		operands: "[ID]", maxOperands: 1,
		flags: []cli.Flag{switchFlag("commit", "commit each proposal that you apply")},
		run:   runReview,
	}
}

func runReview(in *invocation) (*reply, error) {
	if err := ops.DenyAgents(in.ctx, in.caller); err != nil {
		return nil, err
	}
	const hint = "use 'neutron list', 'neutron show ID' and 'neutron approve ID' instead"
	switch {
	case in.json:
		return nil, fault.New(fault.InvalidInput, "review is interactive, and has no JSON form").Next(hint)
	case !isTerminal(os.Stdin) || !canDrawOn(os.Stdout):
		return nil, fault.New(fault.InvalidInput, "review needs a terminal that it can draw on").Next(hint)
	}
	in.repo.Progress = nil // it would draw over the screen
	// Ctrl-C at a passphrase prompt ends that signature, and not the review.
	ctx, stop := signal.NotifyContext(context.WithoutCancel(in.ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	editor := *in
	editor.ctx = ctx
	done, err := review.Run(ctx, in.caller, review.Options{
		ID: in.operand(), Color: in.painter.Color, Commit: in.flags.Bool("commit"), Program: program, Edit: editor.edit,
	})
	in.mutating, in.changed = len(done) > 0, len(done) > 0
	for _, line := range done {
		in.print("%s", line)
	}
	return nil, err
}
