package land

import (
	"context"
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/submit"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Fold replaces a proposal that starts from uncommitted edits with one that
// includes them. It takes them from the working tree, as --take does.
var Fold = ops.Mutation(ops.Spec{Name: "fold", Role: verify.Proposer}, fold)

func fold(ctx context.Context, c ops.Call, req ops.Target) (_ *ops.Proposed, did ops.Effect, err error) {
	old, err := c.Proposals.FindOpen(req.ID)
	if err != nil {
		return nil, did, err
	}
	paths, err := foldable(ctx, c.Proposals, old)
	if err != nil {
		return nil, did, err
	}
	// The edits become a proposal of their own first, so that 'restore' can give
	// them back wherever this is cut short.
	typed := make([]string, len(paths))
	for i, path := range paths {
		typed[i] = string(path)
	}
	intent := submit.Intent{Message: fmt.Sprintf("Uncommitted edits below \"%s\"", old.Subject())}
	res, did, err := take(ctx, c, TakeRequest{intent, typed})
	if err != nil {
		return res, did, err
	}
	ctx = context.WithoutCancel(ctx)
	joined, err := join(ctx, c.Author(), res.ID, old)
	if err != nil {
		return res, did, fault.New(fault.From(err).Code, "the edits were taken into %s, but not joined with %s: %w", res.ID.Short(), old.ID.Short(), err).
			Next("'neutron restore %s' gives them back", res.ID.Short())
	}
	if _, err := c.Author().AddNote(ctx, old, refs.Note{Kind: refs.Supersession, Successor: joined.ID}); err != nil {
		c.Warn(fmt.Sprintf("%s is still open: %v", old.ID.Short(), err))
	}
	joined.Supersedes = old.ID
	res.Stored, did.Artifact, did.Evidence = joined, joined.ID, artifact.Digest(joined.ID)
	return res, did, nil
}

// foldable returns the paths at which a proposal starts from unapproved edits.
func foldable(ctx context.Context, set proposal.Set, a *refs.Artifact) ([]artifact.Path, error) {
	if err := set.CheckPredecessor(a); err != nil {
		return nil, err
	}
	if err := set.CheckFresh(ctx, a); err != nil {
		return nil, err
	}
	paths, err := set.Policy.Unexplained(set.Snapshot, set.Head.ID, a.Changes)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		return nil, fault.New(fault.InvalidInput, "%s changes no file that has unapproved edits", a.ID.Short()).
			Next("propose edits to other files with 'neutron propose --take'")
	}
	for _, change := range a.Changes {
		if committed, err := set.Snapshot.Store().Git().FileAt(set.Head.Tree, change.Path); err != nil || committed != git.EntryOf(change.After) || !slices.Contains(paths, change.Path) {
			return paths, err
		}
	}
	return nil, fault.New(fault.InvalidInput, "%s only takes the uncommitted edits back, so together they change nothing", a.ID.Short()).
		Next("withdraw it, and keep the edits or discard them with 'git restore'")
}

// join supersedes the taken edits with their sum with top, the proposal that
// started from them. The manifest names top as its earlier version, so that top's
// feedback and approvals are found from it.
func join(ctx context.Context, author submit.Author, taken artifact.ID, top *refs.Artifact) (*submit.Stored, error) {
	author, edits, err := reload(author, taken)
	if err != nil {
		return nil, err
	}
	tree, err := worktree.Open(ctx, author.Repo, author.Policy.Bind)
	if err != nil {
		return nil, err
	}
	m := submit.NextVersion(top, worktree.Compose(edits.Changes, top.Changes))
	if m.State, err = author.StateBefore(ctx, tree, m, false); err != nil {
		return nil, err
	}
	return author.Supersede(edits, m)
}
