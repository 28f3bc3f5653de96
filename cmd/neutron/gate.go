package main

import (
	"context"
	"os"
	"time"

	"github.com/neutron/neutron/internal/agent/gate"
	"github.com/neutron/neutron/internal/agent/gate/broker"
	"github.com/neutron/neutron/internal/agent/gate/lease"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/refs"
)

const (
	// gateDeadline is well within the runtimes' own, after which some let the tool run.
	gateDeadline = 3 * time.Second
	// exitDenied is the one status that every runtime takes for a no.
	exitDenied = 2
)

func gateCommand() command {
	return command{
		name:    "gate",
		summary: "the hook that lets an agent's tool call pass, or denies it",
		details: "Reads the hook's JSON on stdin. It passes in silence, or exits 2 with a reason for the agent.\n" +
			"Without a lease, only the reading tools, neutron's own and the policy's gate.allow pass.",
		example:    `echo '{"session_id":"s","tool_name":"Bash"}' | neutron gate`,
		standalone: true, inRun: true,
		run: runGate,
		subcommands: []command{{
			name:     "install",
			summary:  "add the gate to the project's settings for agents",
			details:  "It then holds however the agent is started. Outside 'neutron run' there is no lease, so\nthe agent can only read and propose.",
			example:  "neutron gate install claude",
			operands: "[claude|pi]", maxOperands: 2,
			run: func(in *invocation) (*reply, error) {
				return in.editGate(ops.InstallGate, "Added the gate to", "in place")
			},
		}, {
			name:     "uninstall",
			summary:  "take the gate out of those settings",
			example:  "neutron gate uninstall",
			operands: "[claude|pi]", maxOperands: 2,
			run: func(in *invocation) (*reply, error) {
				return in.editGate(ops.UninstallGate, "Took the gate out of", "absent")
			},
		}},
	}
}

func runGate(in *invocation) (*reply, error) {
	ctx, cancel := context.WithTimeout(in.ctx, gateDeadline)
	defer cancel()
	var keeper gate.Broker = noRun{}
	if address, claimed := run.Claimed(); claimed {
		keeper = broker.Client{Address: address}
	}
	if err := gate.Handle(ctx, os.Stdin, keeper); err != nil {
		in.exitStatus = exitDenied
		return nil, err
	}
	return &reply{&struct{}{}, func() {}}, nil
}

// noRun keeps the gate for an agent that was started without 'neutron run'.
type noRun struct{}

func (noRun) Forget(context.Context, lease.Cause) error { return nil }

func (noRun) Check(ctx context.Context, tool gate.Tool) error {
	store, err := refs.Open(ctx, ".")
	if err != nil {
		return gate.NoIdentity()
	}
	defer store.Close()
	// Below a run or in a draft, the policy here may be one that the agent wrote.
	if run.Above(os.Getpid()) != nil || store.Git().CopyOf() != "" {
		return gate.NoIdentity()
	}
	if _, err := ops.UnleasedTool.Call(ctx, dispatch.Caller{Store: store, Client: "gate"}, tool); err != nil {
		return gate.NoIdentity() // whatever it is, the way out is the same
	}
	return nil
}

func (in *invocation) editGate(op dispatch.Operation[ops.GateRequest, *ops.GateFiles], did, state string) (*reply, error) {
	return call(in, op, ops.GateRequest{Runtimes: in.flags.Args().Slice()}, func(res *ops.GateFiles) {
		if len(res.Paths) == 0 {
			in.print("The gate is %s already.", state)
			return
		}
		in.partly = true
		in.print("%s %s.", did, safetext.List(res.Paths))
		in.hint("if 'git status' now shows them, 'neutron propose --take' puts that up for review")
	})
}
