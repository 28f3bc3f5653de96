package main

import (
	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/internal/ops/land"
	"github.com/neutron/neutron/internal/safetext"
)

func recoverCommand() command {
	return command{
		name:    "recover",
		summary: "finish or roll back a transaction that was killed",
		details: "Leaves all of its files written or none, with the ledger to match, and says which.\n" +
			"It never overwrites a file that has changed since. It is safe to repeat.",
		example: "neutron recover",
		flags: []cli.Flag{
			switchFlag("keep", "roll back the rest, leave files that have changed since, and set their old ones aside"),
			switchFlag("new-checkout", "give this checkout a new id, for which its approvals do not count"),
			waitFlag(),
		},
		run: func(in *invocation) (*reply, error) {
			opts := apply.RecoverOptions{Keep: in.flags.Bool("keep"), NewCheckout: in.flags.Bool("new-checkout"), Wait: in.flags.Duration("wait")}
			answer, err := call(in, land.Recover, opts, func(res *land.Outcome) { in.printRecovered(res, opts) })
			if err != nil && !in.json {
				return nil, err
			}
			return answer, err
		},
	}
}

func (c *console) printRecovered(res *land.Outcome, opts apply.RecoverOptions) {
	for _, lock := range res.Unlocked {
		c.note("Removed the stale lock %q.", lock)
	}
	c.printKept(res)
	if opts.NewCheckout {
		c.print("This checkout has a new id. Approve its open proposals again, with --here.")
	}
	files := "all files"
	if len(res.Edited) > 0 {
		c.print("Left %s alone, which someone has changed since.", safetext.List(res.Edited))
		files = "all other files"
	}
	switch id := res.ID.Short(); {
	case res.Status == apply.Abandoned:
		c.print("Gave the transaction up, so its paths may be a mix of old and new. Its approval is spent.")
		c.hint("see what is there with 'git status'")
	case res.ID == "":
		c.print("No transaction needs recovery.")
	case res.Status == apply.Untouched:
		c.print("Transaction %s of %s had written nothing: %s are unchanged.", res.Transaction, id, files)
		c.hint("its approval, if it needed one, is still good; run the command again")
	case res.Status == apply.RolledBack:
		c.print("Rolled back transaction %s of %s: %s have their old content.", res.Transaction, id, files)
		c.hint("its approval, if it needed one, is spent; see 'neutron status %s'", id)
	default:
		c.print("Finished transaction %s of %s: %s were written (%s).", res.Transaction, id, files, res.Status)
		if res.Status == apply.Applied {
			c.hint("recover commits nothing; see what is left to commit with 'git status'")
		}
	}
}
