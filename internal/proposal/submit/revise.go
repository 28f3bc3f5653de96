package submit

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/facts"
	"github.com/neutron/neutron/internal/worktree/checkout"
)

// ErrNotRevised is the refusal of a new version that would make the same change, with the same message.
var ErrNotRevised = errors.New("it is the same as the version before")

// Revise is Propose for the next version of old. An open proposal is superseded. A closed one keeps its
// state, so that a rejection stays a rejection, and only the new manifest links the two.
func (au Author) Revise(ctx context.Context, old proposal.Proposal, intent Intent, from Source) (*Stored, error) {
	below, err := au.StackOn(intent.After)
	if err != nil {
		return nil, err
	}
	tree, err := below.OpenTree(ctx, au.Repo, au.Policy.Bind)
	if err != nil {
		return nil, err
	}
	reader := au.Reader(tree)
	m := &artifact.Manifest{Task: cmp.Or(intent.Task, au.Task), Predecessor: below.Top, Supersedes: old.ID}
	if m.Changes, err = from.Read(reader); err != nil {
		return nil, err
	}
	if m.Message, err = CleanMessage(intent.Message); err != nil {
		return nil, err
	}
	if was := old.Artifact; was != nil && slices.Equal(m.Changes, was.Changes) && m.Message == was.Message && m.Task == was.Task && m.Predecessor == was.Predecessor {
		return nil, ErrNotRevised
	}
	var stored *Stored
	if old.Open() {
		here, err := checkout.Ensure(au.Repo)
		if err != nil {
			return nil, err
		}
		m.Project, m.Bind, m.Checkout, m.Proposer = au.Policy.Project, au.Policy.Bind, here.ID, string(au.Principal)
		m.State, err = au.StateBefore(ctx, tree, m, false)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if stored, err = au.Supersede(old.Artifact, m); err != nil {
			return nil, err
		}
	} else {
		au.Branch = cmp.Or(facts.Of(au.Repo).Branch(old.ID), au.Branch)
		if stored, err = au.StoreManifest(ctx, tree, m, false); err != nil {
			return nil, err
		}
	}
	stored.Supersedes, stored.Notes = old.ID, append(stored.Notes, reader.Notes...)
	if old.Artifact != nil {
		then, now, _ := au.AlignRenames(ctx, old.Artifact.Changes, m.Changes)
		stored.LeftOut = slices.DeleteFunc(then.Paths(), func(path artifact.Path) bool { _, kept := now.Change(path); return kept })
	}
	return stored, nil
}
