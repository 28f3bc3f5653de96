package mcp

import (
	"time"

	"github.com/neutron/neutron/internal/agent/gate/lease"
	"github.com/neutron/neutron/internal/ops/session"
)

func recoverTool() tool {
	return with(tool{
		name: "context_recover", title: "Get the project's rules and a token for a lease", changes: true,
		description: "Under 'neutron run', get the project's rules and a single-use token. Call it when a tool is denied for want of a lease, " +
			"read the rules, then pass the token to lease_promote. It ends any lease and token that you have.",
	}, func(c *call, _ struct{}) (any, error) {
		return perform(c, session.RecoverContext, struct{}{})
	})
}

func promoteTool() tool {
	type arguments struct {
		Token   lease.Token `json:"token" jsonschema:"the token from the latest context_recover"`
		Seconds int         `json:"seconds,omitempty" jsonschema:"a shorter life than the usual 300 seconds"`
	}
	return with(tool{
		name: "lease_promote", title: "Trade the token for a lease", changes: true,
		description: "Trade the token from context_recover for a lease, under which you can edit files and run commands in your draft. " +
			"When it ends, recover and promote again. A lease never permits approving or applying.",
	}, func(c *call, args arguments) (any, error) {
		return perform(c, session.Promote, session.PromoteRequest{Token: args.Token, TTL: time.Duration(args.Seconds) * time.Second})
	})
}
