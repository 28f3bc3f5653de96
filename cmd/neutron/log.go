package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/ui/render"
	"github.com/neutron/neutron/refs"
)

func logCommand() command {
	return command{
		name:    "log",
		summary: "show the audit log, newest first",
		details: "Every call that changes something, or tries to, leaves one event.",
		example: "neutron log --path deploy --since 168h",
		flags: []cli.Flag{
			textFlag("transaction", "only the transaction `ID`"),
			textFlag("artifact", "only calls about the proposal `ID`"),
			textFlag("principal", "only calls by `EMAIL`"),
			textFlag("path", "only calls about proposals that change `PATH` or something below it"),
			textFlag("since", "only since `WHEN`: a date, an RFC 3339 time, or a duration such as 48h"),
			&cli.IntFlag{Name: "limit", Aliases: []string{"n"}, Usage: "at most `COUNT` events"},
		},
		run: func(in *invocation) (*reply, error) {
			f := in.flags
			since, err := parseSince(f.String("since"))
			if err != nil {
				return nil, err
			}
			path, _ := intake.FromRoot(in.repo, f.String("path"))
			return call(in, query.Log, query.LogRequest{
				Transaction: f.String("transaction"), Artifact: strings.ToLower(f.String("artifact")), Principal: f.String("principal"),
				Path: artifact.Path(strings.TrimSuffix(path, "/")), Since: since, Limit: f.Int("limit"),
			}, in.printEvents)
		},
	}
}

func parseSince(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-ago).Truncate(time.Second), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if when, err := time.Parse(layout, text); err == nil {
			return when, nil
		}
	}
	return time.Time{}, fault.New(fault.InvalidInput, "--since %q is not a time", text).Next("give 2026-01-31, 2026-01-31T09:00:00Z or 48h")
}

func (c *console) printEvents(res *query.Events) {
	for _, e := range res.Events {
		style, outcome := render.Green, string(e.To)
		if e.To != refs.PhaseAudited {
			style = render.Red
		}
		detail := fmt.Sprintf("%-15s %-12s %s (%s) %s %s", e.Operation, e.Artifact.Short(), e.Principal, e.Proof, e.Transaction, strings.Join(strings.Fields(e.Error+" "+e.Run+" "+e.Detail), " "))
		c.printStyled(style, fmt.Sprintf("%s %-11s", stamp(e.Time), outcome), " %s", strings.TrimSpace(detail))
		if e.Restarted {
			c.print("    (the log of checkout %s had been deleted, and starts afresh here)", e.Checkout.Short())
		} else if e.Previous == "" {
			c.print("    (the log of checkout %s starts here)", e.Checkout.Short())
		}
	}
}
