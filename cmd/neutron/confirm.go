package main

import (
	"io"

	"github.com/neutron/neutron/internal/ops/decide"
	"github.com/neutron/neutron/internal/proposal/warn"
	"github.com/neutron/neutron/internal/ui/render"
)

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
