package land

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/proposal/submit"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Take proposes uncommitted edits and moves them out of the working tree.
var Take = ops.Mutation(ops.Spec{Name: "propose", Role: verify.Proposer}, take)

// TakeRequest names the edits.
type TakeRequest struct {
	submit.Intent
	Paths []string // files and directories, as typed; none for all
}

// Edits are changes from HEAD, so those that build on a proposal are taken first
// and then rebased onto it.
func take(ctx context.Context, c ops.Call, req TakeRequest) (_ *ops.Proposed, did ops.Effect, err error) {
	below, err := c.Proposals.StackOn(req.After)
	if err != nil {
		return nil, did, err
	}
	req.After = ""
	read := func(r *intake.Reader) ([]artifact.Change, error) {
		edits, err := r.Edits(ctx, req.Paths)
		if err == nil && below.Top != "" {
			err = checkFitsOn(ctx, c.Repo, below, edits)
		}
		return edits, err
	}
	res, did, err := ops.Submitted(c.Author().Propose(ctx, req.Intent, submit.Source{Read: read, WholeTree: true, InWorktree: true}))
	if err != nil {
		return nil, did, err
	}
	result, err := apply.Take(ctx, c.Store, apply.Move{ID: res.ID, Transaction: c.Transaction})
	moved, _ := outcomeOf(result)
	res.Written, did.Written = moved.Written, moved.Written
	if err != nil || below.Top == "" {
		return res, did, err
	}
	author, taken, err := reload(c.Author(), res.ID)
	if err != nil {
		return res, did, err
	}
	stacked, err := author.Rebase(context.WithoutCancel(ctx), taken, below)
	if err != nil {
		return res, did, fmt.Errorf("the edits are in %s, which could not be put on top of %s: %w", res.ID.Short(), below.Top.Short(), err)
	}
	stacked.Notes = append(res.Notes, stacked.Notes...)
	res.Stored, did.Artifact, did.Evidence = stacked, stacked.ID, artifact.Digest(stacked.ID)
	return res, did, nil
}

// reload takes a new snapshot, and finds in it an artifact that was just stored.
func reload(author submit.Author, id artifact.ID) (submit.Author, *refs.Artifact, error) {
	author, err := author.Reload()
	if err != nil {
		return author, nil, err
	}
	a, err := author.Snapshot.Artifact(id)
	return author, a, err
}

// checkFitsOn refuses uncommitted edits that, once taken, could not be put on top
// of the stack.
func checkFitsOn(ctx context.Context, repo *git.Repo, below proposal.Stack, edits artifact.Changes) error {
	tree, err := worktree.Open(ctx, repo, artifact.BindPaths)
	if err != nil {
		return err
	}
	if err := cmp.Or(tree.Assume(ctx, edits.Inverse()), below.AssumeIn(ctx, tree)); err != nil {
		return err
	}
	_, err = (&intake.Reader{Repo: repo, Tree: tree}).Replay(ctx, intake.DeltasOf(edits))
	if conflicts, ok := errors.AsType[intake.Conflicts](err); ok {
		return fault.New(fault.InvalidInput, "the edits conflict with %s in %w", below.Top.Short(), conflicts).
			Next("change that proposal with 'neutron amend %s', or give whole files with --set", below.Top.Short())
	}
	return err
}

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
			Next("propose edits to other files with 'neutron propose --take -m MESSAGE'")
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
