package submit

import (
	"cmp"
	"context"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/internal/worktree/checkout"
)

// StoreManifest completes a manifest that has its message and changes, and stores it
// unless the same proposal is open already. inWorktree is as in Source.
func (au Author) StoreManifest(ctx context.Context, tree *worktree.Tree, m *artifact.Manifest, inWorktree bool) (*Stored, error) {
	err := au.checkManifest(m)
	if err != nil {
		return nil, err
	}
	if m.State, err = au.StateBefore(ctx, tree, m, inWorktree); err != nil {
		return nil, err
	}
	here, err := checkout.Ensure(au.Repo)
	if err != nil {
		return nil, err
	}
	m.Run, m.Task = au.Run, cmp.Or(m.Task, au.Task)
	m.Project, m.Bind, m.Checkout, m.Proposer = au.Policy.Project, au.Policy.Bind, here.ID, string(au.Principal)
	stored := &Stored{ID: au.openDuplicate(m), Paths: m.Paths(), After: m.Predecessor}
	if inWorktree && stored.ID != "" {
		// Two takes can differ in what a filter strips, so each keeps its own bytes.
		if _, err := au.Keeper.Taken(stored.ID); !fault.Is(err, fault.NotFound) {
			stored.ID = ""
		}
	}
	if stored.ID != "" {
		stored.Existing = true
		return stored, nil
	}
	if err := cmp.Or(au.setUniqueTime(m), ctx.Err()); err != nil {
		return nil, err
	}
	if stored.ID, err = au.Keeper.Propose(m); err != nil {
		return nil, err
	}
	return stored, nil
}

// checkManifest cleans the message, and applies the rules that need no tree.
func (au Author) checkManifest(m *artifact.Manifest) (err error) {
	if m.Message, err = CleanMessage(m.Message); err != nil {
		return err
	}
	if m.Message == "" {
		return fault.New(fault.InvalidInput, "the proposal has no message").Next("say what it does with -m")
	}
	return au.Policy.CheckPolicyChange(au.Snapshot.Store(), m.Changes)
}

// StateBefore checks that m's changes fit the tree, and returns the tree state
// that they will be applied to.
func (au Author) StateBefore(ctx context.Context, tree *worktree.Tree, m *artifact.Manifest, inWorktree bool) (artifact.Digest, error) {
	fromHere := m.Changes
	if inWorktree {
		fromHere = m.Inverse()
	}
	if err := tree.CheckContainment(ctx, fromHere); err != nil {
		return "", err
	}
	state, err := tree.State(ctx, m.Paths())
	if err != nil {
		return "", err
	}
	if modified := state.ModifiedPaths(fromHere); len(modified) > 0 {
		return "", fault.New(fault.ProjectStateMismatch, "%s changed while it was being read", modified[0]).Next("run the command again")
	}
	if au.Policy.Bind == artifact.BindPaths {
		return proposal.DeclaredState(m), nil
	}
	state = state.After(m.Inverse())
	digest := state.Digest()
	return digest, tree.SaveMemo(ctx, state, digest, au.Head)
}

// openDuplicate returns an open, intact proposal that differs from m only in who
// made it and when, or "".
func (au Author) openDuplicate(m *artifact.Manifest) artifact.ID {
	for _, id := range au.Snapshot.Proposals() {
		other, err := au.Snapshot.Artifact(id)
		if err != nil || other.State != m.State {
			continue
		}
		same := *m
		same.Time, same.Proposer = other.Time, other.Proposer
		if same.ID() == id && au.CheckOpen(au.Of(other)) == nil && au.Snapshot.Store().CheckPayload(other) == nil {
			return id
		}
	}
	return ""
}

// setUniqueTime dates m now. If that gives it the id of a proposal that was
// closed within this second, it takes the next second.
func (au Author) setUniqueTime(m *artifact.Manifest) error {
	for m.Time = time.Now().Truncate(time.Second); ; m.Time = m.Time.Add(time.Second) {
		if known, err := au.Snapshot.Knows(m); !known || err != nil {
			return err
		}
	}
}
