package main

import "github.com/neutron/neutron/internal/ops"

func (in *invocation) proposeInRun(req ops.ProposeRequest) (*reply, error) {
	return call(in, ops.Propose, req, in.printProposed)
}
