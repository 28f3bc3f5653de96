package ops

import (
	"context"
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Fold replaces a proposal that starts from uncommitted edits with one that
// includes them. It takes them from the working tree, as --take does.
var Fold = dispatch.Define(dispatch.Spec{Name: "fold", Role: verify.Proposer, Mutates: true}, fold)

func fold(ctx context.Context, s *dispatch.Session, req Target) (*Proposed, error) {
	old, err := req.loadOpen(s)
	if err != nil {
		return nil, err
	}
	paths, err := foldable(ctx, s, old)
	if err != nil {
		return nil, err
	}
	// The edits become a proposal of their own first, so that 'restore' can give
	// them back wherever this is cut short.
	typed := make([]string, len(paths))
	for i, path := range paths {
		typed[i] = string(path)
	}
	intent := Intent{Message: fmt.Sprintf("Uncommitted edits below \"%s\"", old.Subject())}
	taken, err := take(ctx, s, intent, source{wholeTree: true, made: true, read: func(r *intake.Reader) ([]artifact.Change, error) { return r.Edits(ctx, typed) }})
	if err != nil {
		return taken, err
	}
	res, err := join(context.WithoutCancel(ctx), s, taken.ID, old)
	if err != nil {
		return taken, fault.New(fault.From(err).Code, "the edits were taken into %s, but not joined with %s: %w", taken.ID.Short(), old.ID.Short(), err).
			Next("'neutron restore %s' gives them back", taken.ID.Short())
	}
	res.Written = taken.Written
	return res, nil
}

// foldable returns the paths at which a proposal starts from unapproved edits.
func foldable(ctx context.Context, s *dispatch.Session, a *refs.Artifact) ([]artifact.Path, error) {
	if below, err := stackUnder(s, a); err != nil {
		return nil, err
	} else if len(below.waiting) > 0 {
		return nil, fault.New(fault.StaleGraph, "%s builds on %s, which has not been applied", a.ID.Short(), below.top.Short()).Next("apply that first")
	}
	if err := fits(ctx, s, a); err != nil {
		return nil, err
	}
	paths, err := s.Policy.Unexplained(s.Snapshot, s.Head.ID, a.Changes)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		return nil, fault.New(fault.InvalidInput, "%s changes no file that has unapproved edits", a.ID.Short()).
			Next("propose edits to other files with 'neutron propose --take'")
	}
	for _, change := range a.Changes {
		if committed, err := s.Repo.FileAt(s.Head.Tree, change.Path); err != nil || committed != git.EntryOf(change.After) || !slices.Contains(paths, change.Path) {
			return paths, err
		}
	}
	return nil, fault.New(fault.InvalidInput, "%s only takes the uncommitted edits back, so together they change nothing", a.ID.Short()).
		Next("withdraw it, and keep the edits or discard them with 'git restore'")
}

// join supersedes taken edits, and the proposal that started from them, with their sum.
func join(ctx context.Context, s *dispatch.Session, id artifact.ID, top *refs.Artifact) (*Proposed, error) {
	edits, err := reload(s, id)
	if err != nil {
		return nil, err
	}
	tree, err := worktree.Open(ctx, s.Repo, s.Policy.Bind)
	if err != nil {
		return nil, err
	}
	// It names top, whose feedback and approvals it follows. A note leads here from the edits.
	m := successorOf(top, worktree.Compose(edits.Changes, top.Changes))
	if m.State, err = stateBefore(ctx, s, tree, m, false); err != nil {
		return nil, err
	}
	res, err := supersede(s, edits, m)
	if err != nil {
		return nil, err
	}
	if _, err := addNote(ctx, s, top, refs.Note{Kind: refs.Supersession, Successor: res.ID}); err != nil {
		s.Warn(fmt.Sprintf("%s is still open: %v", top.ID.Short(), err))
	}
	res.Supersedes, s.Effect.Evidence = top.ID, artifact.Digest(res.ID)
	return res, nil
}
