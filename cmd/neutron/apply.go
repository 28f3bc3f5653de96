package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/plain"
)

func applyCommand() command {
	return command{
		name:    "apply",
		summary: "write an approved change to the working tree",
		details: "Checks the approvals and the tree under a lock, writes the declared paths and no\n" +
			"others, and records a signed receipt. It leaves the index alone unless it commits.\n" +
			"Several ids go in order, up to the first refusal.",
		example:  "neutron apply 3f2a9c --commit",
		operands: "ID...", minOperands: 1, maxOperands: -1,
		flags: []cli.Flag{
			switchFlag("check", "run the checks and write nothing"),
			switchFlag("commit", "commit the declared paths, through your hooks and signing"),
			waitFlag(),
		},
		run: func(in *invocation) (*reply, error) {
			var checked []artifact.ID
			return in.inOrder(func(id string) (*reply, error) {
				req := in.applyRequest(id)
				if !in.flags.Bool("check") {
					return call(in, ops.Apply, req, in.printApplied)
				}
				req.After = checked
				answer, err := call(in, ops.Check, req, func(res *ops.Checked) {
					when := "now"
					if len(req.After) > 0 {
						when = "after " + req.After[len(req.After)-1].Short()
					}
					in.print("%s can be applied %s. Nothing was written.", res.ID.Short(), when)
				})
				if err == nil {
					checked = append(checked, answer.value.(*ops.Checked).ID)
				}
				return answer, err
			})
		},
	}
}

func (in *invocation) applyRequest(id string) ops.ApplyRequest {
	return ops.ApplyRequest{
		Target: ops.Target{ID: id}, Commit: in.flags.Bool("commit"), Wait: in.flags.Duration("wait"), HookOutput: os.Stderr,
	}
}

func (c *console) printApplied(res *ops.Outcome) {
	if res.Written == nil {
		return
	}
	c.printKept(res)
	if res.Status != apply.Applied {
		return
	}
	c.print("Applied %s to %s (transaction %s).", res.ID.Short(), plain.List(res.Invalidated), res.Transaction)
	if res.Commit != "" {
		c.print("Committed as %s.", res.Commit.Short())
	}
}

func (c *console) printKept(res *ops.Outcome) {
	if res.KeptIn != "" {
		c.note("Old files that may hold work of yours are kept in %q.", res.KeptIn)
	}
}

func recoverCommand() command {
	return command{
		name:    "recover",
		summary: "settle a transaction that was killed",
		details: "Brings its paths to all-before or all-after, with the ledger to match, and says which.\n" +
			"It never overwrites a file that has changed since. It is safe to repeat.",
		example: "neutron recover",
		flags: []cli.Flag{
			switchFlag("keep", "roll back the rest, leave files that have changed since, and set their old ones aside"),
			switchFlag("new-checkout", "give this checkout a new id, which voids its approvals"),
			waitFlag(),
		},
		run: func(in *invocation) (*reply, error) {
			opts := apply.RecoverOptions{Keep: in.flags.Bool("keep"), NewCheckout: in.flags.Bool("new-checkout"), Wait: in.flags.Duration("wait")}
			answer, err := call(in, ops.Recover, opts, func(res *ops.Outcome) { in.printRecovered(res, opts) })
			if err != nil && !in.json {
				return nil, err
			}
			return answer, err
		},
	}
}

func (c *console) printRecovered(res *ops.Outcome, opts apply.RecoverOptions) {
	for _, lock := range res.Unlocked {
		c.note("Removed the stale lock %q.", lock)
	}
	c.printKept(res)
	if opts.NewCheckout {
		c.print("This checkout has a new id. Approve its open proposals again, with --here.")
	}
	every := "every path"
	if len(res.Edited) > 0 {
		c.print("Left %s alone, which someone has changed since.", plain.List(res.Edited))
		every = "every other path"
	}
	switch id := res.ID.Short(); {
	case res.Status == apply.Abandoned:
		c.print("Gave the transaction up, so its paths may be a mix of before and after. Its approval is spent.")
		c.hint("see what is there with 'git status'")
	case res.ID == "":
		c.print("No transaction needs recovery.")
	case res.Status == apply.Untouched:
		c.print("Transaction %s of %s had written nothing: %s is as before.", res.Transaction, id, every)
		c.hint("its approval, if it needed one, is still good; run the command again")
	case res.Status == apply.RolledBack:
		c.print("Rolled back transaction %s of %s: %s is as before.", res.Transaction, id, every)
		c.hint("its approval, if it needed one, is spent; see 'neutron status %s'", id)
	default:
		c.print("Finished transaction %s of %s: %s is as after (%s).", res.Transaction, id, every, res.Status)
		if res.Status == apply.Applied {
			c.hint("recover commits nothing; see what is left to commit with 'git status'")
		}
	}
}
