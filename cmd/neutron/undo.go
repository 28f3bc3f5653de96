package main

import (
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/propose"
)

func undoCommand() command {
	return command{
		name:     "undo",
		summary:  "propose the exact inverse of an applied change",
		details:  "Prints the id of a new proposal, which needs approval like any other.",
		example:  "neutron undo 3f2a9c",
		operands: "ID", minOperands: 1, maxOperands: 1,
		run: func(in *invocation) (*reply, error) {
			return call(in, propose.Undo, ops.Target{ID: in.operand()}, in.printProposed)
		},
	}
}
