package main

import (
	"context"
	"os"

	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/sys/progress"
)

// open gives the invocation its repository: the one here or, inside a run, the
// real one, whatever the current directory.
func (in *invocation) open() error {
	repo, inside, err := in.findRepository()
	if err != nil {
		return err
	}
	in.cleanups = append(in.cleanups, repo.Close)
	if canDrawOn(os.Stderr) {
		repo.Progress = progress.New(os.Stderr)
	}
	in.useConfig(repo.Config)
	in.repo, in.caller = repo, ops.Caller{Run: inside, Client: "cli", Warn: in.warn, Hooks: os.Stderr}.In(repo)
	return nil
}

func (in *invocation) findRepository() (repo *git.Repo, inside *run.Info, err error) {
	if address, claimed := run.FromEnv(); claimed {
		if inside, err = address.Describe(); err != nil {
			return nil, nil, err
		}
		repo, err = openOrigin(in.ctx, inside.Root, inside.Draft)
		return repo, inside, err
	}
	if repo, err = git.Open(in.ctx, "."); err != nil {
		return nil, nil, err
	}
	// A process below a run that clears the variables is still in the run, except
	// in another repository, such as one that the project's tests make.
	if inside = run.Above(os.Getpid()); inside != nil && (repo.CommonDir == inside.CommonDir || repo.DraftOf() != "") {
		repo, err = openOrigin(in.ctx, inside.Root, inside.Draft)
		return repo, inside, err
	}
	// What neutron stored in a draft's own repository would be thrown away with it.
	if origin := repo.DraftOf(); origin != "" && !in.aboutDrafts {
		return nil, nil, fault.New(fault.RootMismatch, "this directory is a draft of the checkout in %q", origin).
			Next("'neutron draft' works here; run other commands there, or add -C %s", safetext.ShellWord(origin))
	} else if origin != "" {
		repo, err = openOrigin(in.ctx, origin, repo.Root)
	}
	return repo, nil, err
}

func openOrigin(ctx context.Context, root, draft string) (*git.Repo, error) {
	if _, err := os.Stat(root); err != nil {
		return nil, fault.New(fault.NotFound, "the checkout that this is a draft of has left %q", root).Next("run the command in that checkout, wherever it is now")
	}
	repo, err := git.OpenWithEnv(ctx, root, git.WithoutLocation(os.Environ()))
	if err == nil {
		repo.DraftDir = draft
	}
	return repo, err
}
