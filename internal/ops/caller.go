package ops

import (
	"context"
	"io"

	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/proposal/diff"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Caller is a client with an open repository. It gives no access to the store,
// so a client can change nothing except through an operation.
type Caller struct {
	Client string       // for the audit log, such as "cli"
	Warn   func(string) // for what the user should know besides the result
	Hooks  io.Writer    // for what the post-apply hook prints

	Run    *run.Info        // the run that the client is inside, if any
	Name   verify.Principal // who the client says is calling, if not git's user
	Bearer bool             // an admin's token vouches for Name

	store *refs.Store
}

// In returns the caller with a repository to work in.
func (c Caller) In(repo *git.Repo) Caller {
	c.store = refs.New(repo)
	return c
}

// Reopen returns the caller with the repository opened afresh, for a call that
// comes long after this one began. The result must be closed.
func (c Caller) Reopen(ctx context.Context) (Caller, error) {
	repo, err := c.store.Git().Reopen(ctx)
	if err != nil {
		return Caller{}, err
	}
	return c.In(repo), nil
}

// Close closes the repository.
func (c Caller) Close() { c.store.Close() }

// Blobs reads the content that a result names, for drawing a diff.
func (c Caller) Blobs() diff.Blobs { return c.store }

// IsAgent reports whether the caller is inside a run, or calls over HTTP.
func (c Caller) IsAgent() bool { return c.Run != nil || c.Name != "" }

func (c Caller) isBarredFrom(spec Spec) bool { return c.IsAgent() && !spec.ForAgents }
