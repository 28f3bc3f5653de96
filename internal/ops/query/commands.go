package query

import (
	"context"
	"fmt"

	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal/facts"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/verify"
)

// LastCommands recalls the commands that a person is likely to run again on a proposal.
var LastCommands = ops.Query(ops.Spec{Name: "show", Role: verify.Reader}, lastCommands)

// Commands are nil where this clone knows of none.
type Commands struct {
	Tried []string `json:"tried"` // last, on any proposal
	Made  []string `json:"made"`  // this proposal, in a run
}

func lastCommands(_ context.Context, c ops.Call, req ops.Target) (*Commands, error) {
	a, err := c.Proposals.Load(req.ID)
	if err != nil {
		return nil, err
	}
	known := facts.Of(c.Repo)
	res := &Commands{Tried: known.LastTried().Command, Made: known.Command(a.ID)}
	for _, id := range c.Proposals.EarlierVersions(a) {
		if res.Made == nil {
			res.Made = known.Command(id)
		}
	}
	return res, nil
}

// CommandLine returns a command as one would type it into a shell.
func CommandLine(command []string) string {
	if len(command) == 3 && command[0] == "sh" && command[1] == "-c" {
		return command[2]
	}
	return safetext.ShellLine(command)
}

// Outcome says in words how a command that was tried ended.
func Outcome(tried facts.Tried) string {
	if tried.Passed() {
		return "passed: " + CommandLine(tried.Command)
	}
	return fmt.Sprintf("failed with status %d: %s", tried.ExitStatus, CommandLine(tried.Command))
}
