package main

import (
	"io"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/plain"
	"github.com/neutron/neutron/internal/render"
)

func policyCommand() command {
	return command{
		name:        "policy",
		summary:     "work with the policy",
		subcommands: []command{policyTrustCommand()},
	}
}

func policyTrustCommand() command {
	return command{
		name:    "trust",
		summary: "accept HEAD's policy in this clone, though no receipt leads to it",
		details: "Shows how it differs from the trusted one, asks, and records the decision in the audit\n" +
			"log. It is the way out of a lost admin key. It does not make that commit verify.",
		example: "neutron policy trust",
		flags:   []cli.Flag{switchFlag("yes", "accept without showing the diff or asking")},
		run: func(in *invocation) (*reply, error) {
			confirm := func(change artifact.Change) error {
				return in.confirm(func(w io.Writer, painter render.Painter) error {
					return render.Diff(w, in.caller.Store, []artifact.Change{change}, render.Options{Painter: painter})
				}, "Trust this policy?")
			}
			return call(in, ops.Trust, ops.TrustRequest{Confirm: confirm}, func(res *ops.Trusted) {
				when := "already"
				if res.Changed {
					when = "now"
				}
				in.print("This clone %s trusts HEAD's policy, with %s as admin.", when, plain.List(res.Admins))
			})
		},
	}
}
