package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/propose"
	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/safetext"
)

func openCommand() command {
	return command{
		name:    "open",
		summary: "open the proposed files in your editor",
		details: "Opens copies of the proposed text files, all or those at PATH, in git's editor.\n" +
			"Edits that you save there become the next version, as with amend.",
		example:  "neutron open 3f2a9c src/retry.go",
		operands: "ID [PATH...]", minOperands: 1, maxOperands: -1,
		run: func(in *invocation) (*reply, error) {
			req := propose.OpenRequest{Target: ops.Target{ID: in.operand()}, Paths: in.flags.Args().Tail(), Edit: in.edit}
			return call(in, propose.Open, req, in.printOpened)
		},
	}
}

func (in *invocation) printOpened(res *propose.Opened) {
	in.printRemarks(res.Notes)
	if len(res.Skipped) > 0 {
		in.note("Did not open %s, which 'neutron difftool %s' shows.", safetext.List(res.Skipped), res.ID.Short())
	}
	if res.Next == nil {
		in.note("You changed nothing, so %s stays as it is.", res.ID.Short())
		return
	}
	in.note("Your edits are in a new version.")
	in.printRevised(res.Next)
}

func difftoolCommand() command {
	return command{
		name:    "difftool",
		summary: "show a proposal in your diff tool",
		details: "Runs 'git difftool' with your settings on temporary copies of the stored bytes, all\n" +
			"or those at PATH. Edits to those copies are not kept; 'neutron open' keeps them.",
		example:  "neutron difftool 3f2a9c --dir-diff",
		operands: "ID [PATH...]", minOperands: 1, maxOperands: -1,
		flags: []cli.Flag{
			&cli.StringFlag{Name: "tool", Aliases: []string{"t"}, Usage: "use `TOOL` instead of diff.tool"},
			&cli.StringFlag{Name: "extcmd", Aliases: []string{"x"}, Usage: "run `COMMAND` on the old and the new file instead"},
			&cli.BoolFlag{Name: "dir-diff", Aliases: []string{"d"}, Usage: "start the tool once, on two directories"},
		},
		run: runDifftool,
	}
}

func runDifftool(in *invocation) (*reply, error) {
	req := query.DifftoolRequest{Target: ops.Target{ID: in.operand()}, Paths: in.flags.Args().Tail()}
	req.Tool, req.Command, req.DirDiff = in.flags.String("tool"), in.flags.String("extcmd"), in.flags.Bool("dir-diff")
	if req.Tool != "" && req.Command != "" {
		return nil, fault.New(fault.InvalidInput, "--tool and --extcmd each name the tool").Next("give one of them")
	}
	req.Stdout, req.Stderr = os.Stdout, os.Stderr
	if in.json {
		req.Stdout = os.Stderr
	}
	if isTerminal(os.Stdin) {
		req.Stdin = os.Stdin
	}
	return call(in, query.Difftool, req, func(*query.Exported) {})
}
