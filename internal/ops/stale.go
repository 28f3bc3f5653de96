package ops

import (
	"context"
	"slices"
	"sync"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/refs"
)

// fits refuses an artifact that could not be applied to this working tree, even
// after the proposals that it waits for.
func fits(ctx context.Context, s *dispatch.Session, a *refs.Artifact) error {
	below, err := stackToFit(s, a)
	if err != nil {
		return err
	}
	tree, err := below.open(ctx, s, a.Bind)
	if err == nil {
		_, err = tree.Match(ctx, a.ID, a.Manifest, s.Head)
	}
	return err
}

// stackToFit is the part of fits that needs no working tree.
func stackToFit(s *dispatch.Session, a *refs.Artifact) (stack, error) {
	if a.Bind != s.Policy.Bind {
		return stack{}, fault.New(fault.CapabilityChanged, "the policy's bind has changed since %s was proposed", a.ID.Short()).
			Next("run 'neutron refresh %s'", a.ID.Short())
	}
	return stackUnder(s, a)
}

// staleness says why an artifact does not fit the working tree now, or "".
func staleness(ctx context.Context, s *dispatch.Session, a *refs.Artifact) string {
	if s.Repo.Root == "" || a.Bind == artifact.BindCommits {
		return ""
	}
	if err := fits(ctx, s, a); err != nil {
		return err.Error()
	}
	return ""
}

// staleAmong is staleness for many proposals, from one scan of the tree.
func staleAmong(ctx context.Context, s *dispatch.Session, ids []artifact.ID) map[artifact.ID]string {
	stale := map[artifact.ID]string{}
	stacks := map[*refs.Artifact]stack{}
	var declared []artifact.Path
	for _, id := range ids {
		a, err := s.Snapshot.Artifact(id)
		if err != nil || s.Repo.Root == "" || a.Bind == artifact.BindCommits {
			continue
		}
		switch below, err := stackToFit(s, a); {
		case err != nil:
			stale[id] = err.Error()
		case a.Bind == artifact.BindTree && worktree.ChangesIgnoreRules(below.net()):
			stale[id] = staleness(ctx, s, a) // its state covers other files than the scan does
		default:
			stacks[a] = below
			for _, member := range append(below.waiting, a) {
				declared = append(declared, member.Paths()...)
			}
		}
	}
	if len(stacks) == 0 {
		return stale
	}
	now, err := scan(ctx, s, declared)
	digest := sync.OnceValue(now.Digest)
	for a, below := range stacks {
		if err != nil {
			stale[a.ID] = err.Error()
		} else {
			stale[a.ID] = misfit(now, digest, below, a)
		}
	}
	return stale
}

func scan(ctx context.Context, s *dispatch.Session, declared []artifact.Path) (worktree.State, error) {
	tree, err := worktree.Open(ctx, s.Repo, s.Policy.Bind)
	if err != nil {
		return nil, err
	}
	if s.Policy.Bind == artifact.BindTree {
		declared = nil // or one proposal's ignored file would count against the others
	}
	return tree.State(ctx, slices.Compact(slices.Sorted(slices.Values(declared))))
}

func misfit(state worktree.State, digest func() artifact.Digest, below stack, a *refs.Artifact) string {
	var net artifact.Changes
	for _, member := range append(below.waiting, a) {
		var changed []artifact.Path
		for _, change := range member.Changes {
			found := state.At(change.Path)
			if made, assumed := net.Change(change.Path); assumed {
				found = git.EntryOf(made.After)
			}
			if found != git.EntryOf(change.Before) {
				changed = append(changed, change.Path)
			}
		}
		if len(changed) > 0 {
			return "the working tree has changed since " + member.ID.Short() + " was proposed: " + safetext.List(changed)
		}
		if member != a {
			net = worktree.Compose(net, member.Changes)
		}
	}
	if len(net) > 0 {
		digest = state.After(net).Digest
	}
	if a.Bind == artifact.BindTree && digest() != a.State {
		return "the working tree has changed since " + a.ID.Short() + " was proposed"
	}
	return ""
}
