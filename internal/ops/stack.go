package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/refs"
)

// stack is what a proposal builds on. The zero value is nothing.
type stack struct {
	top     artifact.ID      // the predecessor, applied or not
	waiting []*refs.Artifact // those that are not applied yet, lowest first
}

// stackAfter resolves the id that a proposer gave with --after.
func stackAfter(s *dispatch.Session, typed string) (stack, error) {
	if typed == "" {
		return stack{}, nil
	}
	a, err := Target{typed}.loadOpen(s)
	if fault.Is(err, fault.ApprovalConsumed) { // the reviewer was quicker than the proposer
		return stack{top: s.Effect.Artifact}, nil
	} else if err != nil {
		return stack{}, err
	}
	below, err := stackUnder(s, a)
	return stack{a.ID, append(below.waiting, a)}, err
}

// stackUnder returns what a builds on, and refuses if some of that can never be applied.
func stackUnder(s *dispatch.Session, a *refs.Artifact) (stack, error) {
	below := stack{top: a.Predecessor}
	for above := a; above.Predecessor != ""; {
		v := versionOf(s, above.Predecessor)
		if v.damage != nil {
			return stack{}, v.damage
		} else if v.applied {
			break
		}
		switch {
		case v.closed():
			return stack{}, fault.New(fault.StaleGraph, "%s builds on %s, which was %s", above.ID.Short(), v.id.Short(), closedStates[v.closing.Kind]).
				Next("run 'neutron refresh %s'", above.ID.Short())
		case v.artifact == nil:
			return stack{}, notHere(above.ID, v.id)
		}
		below.waiting, above = append(below.waiting, v.artifact), v.artifact
	}
	slices.Reverse(below.waiting)
	return below, nil
}

func notHere(id, predecessor artifact.ID) error {
	return fault.New(fault.StaleGraph, "%s builds on %s, which this clone does not have", id.Short(), predecessor.Short()).Next("run 'neutron sync'")
}

// adviseOnStack gives a refusal for a waiting predecessor the step that can be
// taken now: on the lowest one, which may need approval first.
func adviseOnStack(s *dispatch.Session, id artifact.ID, assumed []artifact.ID, refusal error) error {
	if !fault.Is(refusal, fault.StaleGraph) {
		return refusal
	}
	a, err := s.Snapshot.Artifact(id)
	if err != nil {
		return refusal
	}
	below, err := stackUnder(s, a)
	if err != nil {
		return fault.From(refusal).Next("%s", fault.From(err).Hint)
	}
	next := slices.IndexFunc(below.waiting, func(a *refs.Artifact) bool { return !slices.Contains(assumed, a.ID) })
	v, err := newViewer(s)
	if err != nil || next < 0 {
		return refusal
	}
	first := v.view(below.waiting[next])
	if first.State == Approved && first.Here {
		return fault.From(refusal).Next("run 'neutron apply %s' first", first.ID.Short())
	}
	return fault.From(refusal).Next("%s needs approval for this checkout; run 'neutron approve %[1]s --apply' first", first.ID.Short())
}

// net returns what the waiting proposals change together.
func (b stack) net() artifact.Changes {
	var net []artifact.Change
	for _, a := range b.waiting {
		net = worktree.Compose(net, a.Changes)
	}
	return net
}

// open returns the working tree as it will be once the stack is applied.
func (b stack) open(ctx context.Context, s *dispatch.Session, bind artifact.Binding) (*worktree.Tree, error) {
	tree, err := worktree.Open(ctx, s.Repo, bind)
	if err != nil {
		return nil, err
	}
	return tree, b.layOn(ctx, tree)
}

func (b stack) layOn(ctx context.Context, tree *worktree.Tree) error {
	for _, a := range b.waiting {
		if err := tree.CheckUnmodified(ctx, a.ID, a.Changes); err != nil {
			return err
		}
		if err := tree.Assume(ctx, a.Changes); err != nil {
			return err
		}
	}
	return nil
}

// admitEdits refuses uncommitted edits that, once taken, could not be put on
// top of the stack.
func (b stack) admitEdits(ctx context.Context, s *dispatch.Session, edits []artifact.Change) error {
	tree, err := worktree.Open(ctx, s.Repo, artifact.BindPaths)
	if err != nil {
		return err
	}
	if err := cmp.Or(tree.Assume(ctx, artifact.Changes(edits).Inverse()), b.layOn(ctx, tree)); err != nil {
		return err
	}
	_, err = (&intake.Reader{Repo: s.Repo, Tree: tree}).Replay(ctx, intake.DeltasOf(edits))
	if conflicts, ok := errors.AsType[intake.Conflicts](err); ok {
		return fault.New(fault.InvalidInput, "the edits conflict with %s in %w", b.top.Short(), conflicts).
			Next("change that proposal with 'neutron amend %s', or give whole files with --set", b.top.Short())
	}
	return err
}

// takenBack warns of files that a source puts back as they were below the
// stack, as a copy of the project does that never had the stack's changes.
func (b stack) takenBack(changes []artifact.Change) []string {
	net := b.net()
	var paths []artifact.Path
	for _, change := range changes {
		if below, found := net.Change(change.Path); found && below.Before == change.After {
			paths = append(paths, change.Path)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("this takes back what %s does to %s", b.top.Short(), safetext.List(paths))}
}
