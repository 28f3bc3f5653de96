// Package sample makes the project that the public packages' examples work on.
package sample

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/decide"
	"github.com/neutron/neutron/internal/ops/propose"
	"github.com/neutron/neutron/internal/proposal/submit"
	"github.com/neutron/neutron/refs"
)

// Project is a checkout with one proposal, which admin@example.com has approved.
type Project struct {
	Dir      string
	Proposal artifact.ID
	Signer   refs.Signer // a developer's key
}

// New makes the project, and gives this process a home of its own for good.
func New() Project {
	base, err := os.MkdirTemp("", "neutron-example-")
	check(err)
	env, err := testrepo.Home(filepath.Join(base, "home"))
	check(err)
	path := os.Getenv("PATH")
	os.Clearenv()
	for _, pair := range append(env, "PATH="+path) {
		name, value, _ := strings.Cut(pair, "=")
		check(os.Setenv(name, value))
	}

	ctx, dir := context.Background(), filepath.Join(base, "project")
	check(errors.Join(os.MkdirAll(filepath.Join(dir, ".neutron"), 0o777),
		os.WriteFile(filepath.Join(dir, ".neutron", "policy.toml"), []byte(testrepo.Policy("")), 0o666),
		os.WriteFile(filepath.Join(dir, "limits.conf"), []byte("timeout = 10\n"), 0o666)))
	for _, args := range [][]string{{"init"}, {"add", "."}, {"commit", "--message", "Start"}} {
		_, err := git.Porcelain(ctx, dir, os.Environ(), args...)
		check(err)
	}
	store, err := refs.Open(ctx, dir)
	check(err)
	defer store.Close()
	caller := ops.Caller{Client: "example", Warn: func(text string) { log.Print(text) }, Hooks: io.Discard}.In(store.Git())
	proposed, err := propose.Propose.Call(ctx, caller, propose.Request{
		Intent: submit.Intent{Message: "Raise the timeout"}, Set: []string{"limits.conf=-"}, Stdin: strings.NewReader("timeout = 30\n"),
	})
	check(err)
	_, err = decide.Approve.Call(ctx, caller, decide.ApproveRequest{Target: ops.Target{ID: string(proposed.ID)}, Confirm: func(decide.Review) error { return nil }})
	check(err)
	return Project{dir, proposed.ID, testrepo.Developer}
}

// Remove deletes the project and its home.
func (p Project) Remove() { os.RemoveAll(filepath.Dir(p.Dir)) }

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
