package main

import (
	"errors"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/sys/jsonobj"
	"github.com/neutron/neutron/internal/ui/render"
)

func textSwitch() cli.Flag { return switchFlag("text", "show binary and very large files as text too") }

func showCommand() command {
	return command{
		name:    "show",
		summary: "show a proposal's exact diff",
		details: "Draws the diff from the stored bytes after checking their digests. It runs no\n" +
			"external diff or textconv, and shows control and invisible characters as escapes.",
		example:  "neutron show 3f2a9c",
		operands: "ID", minOperands: 1, maxOperands: 1,
		flags: []cli.Flag{switchFlag("stat", "leave the diff out"), textSwitch(), switchFlag("attestation", "print its receipt as an in-toto statement instead")},
		run:   runShow,
	}
}

func runShow(in *invocation) (*reply, error) {
	if in.flags.Bool("attestation") {
		return call(in, query.Export, ops.Target{ID: in.operand()}, func(statement *query.Statement) {
			in.print("%s", safetext.JSON(string(jsonobj.Encode(statement))))
		})
	}
	shown, err := do(in, query.Show, ops.Target{ID: in.operand()})
	if err != nil {
		return nil, err
	}
	opts := render.Options{Text: in.flags.Bool("text"), StatOnly: in.flags.Bool("stat"), Since: shown.Since, Warnings: shown.Warnings}
	if in.json {
		draw := func(changes []artifact.Change) string {
			var diff strings.Builder
			if !opts.StatOnly && err == nil {
				err = render.Diff(&diff, in.caller.Blobs(), changes, opts)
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
		return render.Artifact(w, in.caller.Blobs(), shown.ID, shown.Manifest, opts)
	})
	if errors.Is(err, syscall.EPIPE) {
		return nil, nil
	}
	return nil, err
}
