package ops

import (
	"context"

	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/git/hooks"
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
	InstallHooks   = dispatch.Define(dispatch.Spec{Name: "hooks install", Mutates: true}, installHooks)
	UninstallHooks = dispatch.Define(dispatch.Spec{Name: "hooks uninstall", Mutates: true}, uninstallHooks)
)

func installHooks(ctx context.Context, s *dispatch.Session, req HooksRequest) (*Hooks, error) {
	dir, err := s.Repo.HooksDir(ctx)
	if err != nil {
		return nil, err
	}
	res := &Hooks{dir, []hooks.Name{hooks.PreCommit, hooks.PrePush}}
	if req.Server || s.Repo.Root == "" {
		res.Hooks = []hooks.Name{hooks.PreReceive}
	}
	for _, name := range res.Hooks {
		if err := hooks.Install(dir, name, req.Program); err != nil {
			return nil, err
		}
	}
	return res, nil
}

func uninstallHooks(ctx context.Context, s *dispatch.Session, _ struct{}) (*Hooks, error) {
	dir, err := s.Repo.HooksDir(ctx)
	if err != nil {
		return nil, err
	}
	res := &Hooks{dir, []hooks.Name{}}
	for _, name := range hooks.All {
		if found, err := hooks.Uninstall(dir, name); err != nil {
			return nil, err
		} else if found {
			res.Hooks = append(res.Hooks, name)
		}
	}
	return res, nil
}
