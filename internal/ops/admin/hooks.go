package admin

import (
	"context"

	"github.com/neutron/neutron/internal/git/hooks"
	"github.com/neutron/neutron/internal/ops"
)

// HooksRequest says which hooks to install.
type HooksRequest struct {
	Program string // the neutron binary
	Server  bool   // pre-receive, even in a repository with a working tree
}

// Hooks lists the hooks that a call changed.
type Hooks struct {
	Dir   string       `json:"directory"`
	Hooks []hooks.Name `json:"hooks"`
}

// Neither needs a role: a server has no identity, and at first no policy.
var (
	InstallHooks   = ops.Mutation(ops.Spec{Name: "hooks install"}, installHooks)
	UninstallHooks = ops.Mutation(ops.Spec{Name: "hooks uninstall"}, uninstallHooks)
)

func installHooks(ctx context.Context, c ops.Call, req HooksRequest) (_ *Hooks, did ops.Effect, err error) {
	dir, err := c.Repo.HooksDir(ctx)
	if err != nil {
		return nil, did, err
	}
	res := &Hooks{dir, []hooks.Name{hooks.PreCommit, hooks.PrePush}}
	if req.Server || c.Repo.Root == "" {
		res.Hooks = []hooks.Name{hooks.PreReceive}
	}
	for _, name := range res.Hooks {
		if err := hooks.Install(dir, name, req.Program); err != nil {
			return nil, did, err
		}
		did.Changed = true
	}
	return res, did, nil
}

func uninstallHooks(ctx context.Context, c ops.Call, _ struct{}) (_ *Hooks, did ops.Effect, err error) {
	dir, err := c.Repo.HooksDir(ctx)
	if err != nil {
		return nil, did, err
	}
	res := &Hooks{dir, []hooks.Name{}}
	for _, name := range hooks.All {
		if found, err := hooks.Uninstall(dir, name); err != nil {
			return nil, did, err
		} else if found {
			res.Hooks, did.Changed = append(res.Hooks, name), true
		}
	}
	return res, did, nil
}
