package main

import (
	"io"
	"os"

	"github.com/neutron/neutron/cmd/neutron/demo"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/ops"
)

func demoCommand() command {
	return command{
		name:       "demo",
		summary:    "see the whole story in a scratch repository",
		details:    "Runs the real commands with a throwaway key. It touches none of your files or settings.",
		example:    "neutron demo",
		standalone: true,
		run: func(in *invocation) (*reply, error) {
			if _, inRun := run.FromEnv(); inRun {
				if err := in.open(); err != nil {
					return nil, err
				}
				return nil, ops.DenyAgents(in.ctx, in.caller)
			}
			program, err := os.Executable()
			if err != nil {
				return nil, err
			}
			var story io.Writer = os.Stdout
			if in.json {
				story = os.Stderr
			}
			return &reply{&struct{}{}, func() {}}, demo.Run(in.ctx, program, story, in.painter)
		},
	}
}
