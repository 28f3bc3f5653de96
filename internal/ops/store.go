package ops

import (
	"cmp"
	"context"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/internal/worktree/checkout"
)

// storeProposal completes a manifest that has its message and changes, and
// stores it. If made is set, the working tree holds the changes' results now.
func storeProposal(ctx context.Context, s *dispatch.Session, tree *worktree.Tree, m *artifact.Manifest, made bool) (*Proposed, error) {
	err := checkProposal(s, m)
	if err != nil {
		return nil, err
	}
	if m.State, err = stateBefore(ctx, s, tree, m, made); err != nil {
		return nil, err
	}
	here, err := checkout.Ensure(s.Repo)
	if err != nil {
		return nil, err
	}
	if s.Run != nil {
		m.Run, m.Task = string(s.Run.ID), cmp.Or(m.Task, s.Run.Task)
	}
	m.Project, m.Bind, m.Checkout, m.Proposer = s.Policy.Project, s.Policy.Bind, here.ID, string(s.Principal)
	res := &Proposed{ID: openTwin(s, m), Paths: m.Paths(), After: m.Predecessor}
	if made && res.ID != "" {
		// Two takes can differ in what a filter strips, so each keeps its own bytes.
		if _, err := s.Keeper.Taken(res.ID); !fault.Is(err, fault.NotFound) {
			res.ID = ""
		}
	}
	if res.Existing = res.ID != ""; !res.Existing {
		if err := cmp.Or(dateAfresh(s, m), ctx.Err()); err != nil {
			return nil, err
		}
		if res.ID, err = s.Keeper.Propose(m); err != nil {
			return nil, err
		}
	}
	s.Effect.Artifact, s.Effect.Evidence = res.ID, artifact.Digest(res.ID)
	return res, nil
}

// checkProposal cleans the message, and applies the rules that need no tree.
func checkProposal(s *dispatch.Session, m *artifact.Manifest) (err error) {
	if m.Message, err = cleanMessage(m.Message); err != nil {
		return err
	}
	if m.Message == "" {
		return fault.New(fault.InvalidInput, "the proposal has no message").Next("say what it does with -m")
	}
	return s.Policy.CheckPolicyChange(s.Store, m.Changes)
}

// stateBefore checks that the changes fit the tree, and returns the state that
// they will be applied to.
func stateBefore(ctx context.Context, s *dispatch.Session, tree *worktree.Tree, m *artifact.Manifest, made bool) (artifact.Digest, error) {
	fromHere := m.Changes
	if made {
		fromHere = m.Inverse()
	}
	if err := tree.CheckContainment(ctx, fromHere); err != nil {
		return "", err
	}
	state, err := tree.State(ctx, m.Paths())
	if err != nil {
		return "", err
	}
	if moved := state.ModifiedPaths(fromHere); len(moved) > 0 {
		return "", fault.New(fault.ProjectStateMismatch, "%s changed while it was being read", moved[0]).Next("run the command again")
	}
	if s.Policy.Bind == artifact.BindPaths {
		return declaredState(m), nil
	}
	state = state.After(m.Inverse())
	digest := state.Digest()
	return digest, tree.Remember(ctx, state, digest, s.Head)
}

// declaredState is a manifest's state under bind = "paths".
func declaredState(m *artifact.Manifest) artifact.Digest {
	return worktree.State{}.After(m.Inverse()).Digest()
}

// openTwin returns an open, intact proposal that differs from m only in who
// made it and when, or "".
func openTwin(s *dispatch.Session, m *artifact.Manifest) artifact.ID {
	for _, id := range s.Snapshot.Proposals() {
		other, err := s.Snapshot.Artifact(id)
		if err != nil || other.State != m.State {
			continue
		}
		twin := *m
		if twin.Time, twin.Proposer = other.Time, other.Proposer; twin.ID() == id && requireOpen(s, other) == nil && s.Store.CheckPayload(other) == nil {
			return id
		}
	}
	return ""
}

// dateAfresh gives m the time. Should that make it the very artifact that was
// closed within this second, it takes the next second.
func dateAfresh(s *dispatch.Session, m *artifact.Manifest) error {
	for m.Time = time.Now().Truncate(time.Second); ; m.Time = m.Time.Add(time.Second) {
		if known, err := s.Snapshot.Knows(m); !known || err != nil {
			return err
		}
	}
}
