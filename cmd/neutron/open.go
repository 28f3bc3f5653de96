package main

import (
	"context"
	"os"

	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/progress"
	"github.com/neutron/neutron/internal/run"
	"github.com/neutron/neutron/refs"
)

// open gives the invocation its repository: the one here or, inside a run, the
// real one, wherever the process stands.
func (in *invocation) open() error {
	repo, inside, err := findRepository(in.ctx)
	if err != nil {
		return err
	}
	in.cleanups = append(in.cleanups, repo.Close)
	if isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb" {
		repo.Progress = progress.New(os.Stderr)
	}
	in.useConfig(repo.Config)
	in.caller = dispatch.Caller{Store: refs.New(repo), Run: inside, Client: "cli", Warn: in.warn, Hooks: os.Stderr}
	return nil
}

func findRepository(ctx context.Context) (repo *git.Repo, inside *run.Info, err error) {
	if address, claimed := run.Claimed(); claimed {
		if inside, err = address.Describe(); err != nil {
			return nil, nil, err
		}
	} else {
		// Clearing the variables frees a descendant only in other repositories,
		// such as those that the project's tests make.
		repo, err = git.Open(ctx, ".")
		if inside = run.Above(os.Getpid()); inside == nil || err != nil || repo.CommonDir != inside.CommonDir && repo.Root != inside.Draft {
			return repo, nil, err
		}
	}
	if repo, err = git.OpenWithEnv(ctx, inside.Root, git.WithoutLocation(os.Environ())); err != nil {
		return nil, nil, err
	}
	repo.StandIn = inside.Draft
	return repo, inside, nil
}
