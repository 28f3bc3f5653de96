package propose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/draft"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Undo proposes the inverse of an applied artifact, or of commits.
var Undo = ops.Mutation(ops.Spec{Name: "undo", Role: verify.Proposer, ForAgents: true}, undo)

// UndoRequest says what to take back. Its ID may also be a revision, or a range A..B.
type UndoRequest struct {
	ops.Target
	// Merge merges the inverse with later changes to its files. Without it, those are refused.
	Merge bool `json:",omitempty"`
}

// Undone has the proposal that takes a change back, or else the draft in which its conflicts wait.
type Undone struct {
	*ops.Proposed
	*draft.Merged
}

// reversal is the inverse of something that happened.
type reversal struct {
	of      string // names it in messages, and on a command line
	deltas  []git.Delta
	message string
	undoes  *refs.Artifact // nil unless it is known to be that artifact's change
}

func undo(ctx context.Context, c ops.Call, req UndoRequest) (_ *Undone, did ops.Effect, err error) {
	// Before recovery, neither the ledger nor the files tell what was applied.
	if pending, err := apply.FindPending(c.Store); err != nil {
		return nil, did, fault.New(fault.UnknownMutationState, "a transaction did not finish, and %s", err.Error()).Next("run 'neutron recover'")
	} else if pending != nil && !pending.Running {
		return nil, did, fault.New(fault.UnknownMutationState, "transaction %s of %s did not finish", pending.Transaction, pending.Artifact.Short()).
			Next("run 'neutron recover'")
	}
	back, err := findReversal(c, req.ID)
	if err != nil {
		return nil, did, err
	}
	tree, err := worktree.Open(ctx, c.Repo, c.Policy.Bind)
	if err != nil {
		return nil, did, err
	}
	if !req.Merge {
		if err := back.checkUnmodified(ctx, tree); err != nil {
			return nil, did, err
		}
	}
	reader := c.Author().Reader(tree)
	changes, err := reader.Replay(ctx, back.deltas)
	if _, conflicting := errors.AsType[intake.Conflicts](err); conflicting && req.Merge {
		kept, did, err := keepDraft(ctx, c, draft.Seed{Deltas: back.deltas, Message: back.message}, err)
		if err != nil {
			return nil, did, err
		}
		return &Undone{Merged: kept}, did, nil
	} else if errors.Is(err, intake.ErrNoChange) {
		return nil, did, back.refuseAbsent(fault.InvalidInput)
	} else if err != nil {
		return nil, did, err
	}
	m := &artifact.Manifest{Message: back.message, Changes: changes}
	if back.undoes != nil {
		m.Undoes = back.undoes.ID
	}
	res, did, err := ops.Submitted(c.Author().StoreManifest(ctx, tree, m, false))
	if err != nil {
		return nil, did, err
	}
	res.Notes = append(res.Notes, reader.Notes...)
	return &Undone{Proposed: res}, did, nil
}

// checkUnmodified refuses unless each file is as the change left it.
func (r *reversal) checkUnmodified(ctx context.Context, tree *worktree.Tree) error {
	paths := make([]artifact.Path, len(r.deltas))
	for i, delta := range r.deltas {
		var err error
		if paths[i], err = artifact.ParsePath(string(delta.Path)); err != nil {
			return err
		}
	}
	now, err := tree.Observe(ctx, paths)
	if err != nil {
		return err
	}
	var changed []artifact.Path
	for _, delta := range r.deltas {
		if now[delta.Path] != delta.Before {
			changed = append(changed, delta.Path)
		}
	}
	switch {
	case len(changed) == 0:
		return nil
	case !slices.ContainsFunc(r.deltas, func(delta git.Delta) bool { return now[delta.Path] != delta.After }):
		return r.refuseAbsent(fault.ProjectStateMismatch)
	}
	return fault.New(fault.ProjectStateMismatch, "%s cannot be undone exactly, because these paths have changed since: %s", r.of, safetext.List(changed)).
		Next("run 'neutron undo %s --merge' to take it back and keep the later changes", r.of)
}

func (r *reversal) refuseAbsent(code fault.Code) error {
	return fault.New(code, "the working tree does not have the change of %s, so there is nothing to undo", r.of).
		Next("it was undone already, is on another branch, or its commit was dropped; see 'git log', and 'git reflog' for a commit to cherry-pick")
}

// findReversal takes a name as a proposal's id or as a revision, and refuses one that is both.
func findReversal(c ops.Call, name string) (*reversal, error) {
	p, notProposal := c.Proposals.Find(name)
	switch isID := strings.Trim(name, "0123456789abcdefABCDEF") == ""; {
	case notProposal == nil && strings.EqualFold(name, string(p.ID)): // no ref can take a whole id's place
		return reverseApplied(c, p)
	case notProposal != nil && isID && !fault.Is(notProposal, fault.NotFound):
		return nil, notProposal
	case c.IsAgent() && notProposal != nil: // it would mean its draft's HEAD, and get the checkout's
		return nil, fault.From(notProposal).Next("in a run, undo takes only a proposal; for a commit, use 'git revert' in the draft")
	case c.IsAgent():
		return reverseApplied(c, p)
	case strings.Contains(name, "..") && !strings.HasPrefix(name, ":/"):
		return reverseRange(c, name)
	}
	commit, err := c.Repo.Resolve(name)
	switch {
	case err != nil:
		return nil, err
	case commit != "" && notProposal == nil:
		return nil, fault.New(fault.InvalidInput, "%q is ambiguous: it names proposal %s and commit %s", name, p.ID.Short(), commit.Short()).
			Next("say which you mean: %s or %s", p.ID, commit)
	case notProposal == nil:
		return reverseApplied(c, p)
	case commit == "":
		return nil, fault.New(fault.NotFound, "%q names neither a proposal nor a commit", name).Next("see 'neutron list --all' or 'git log'")
	}
	return reverseCommit(c, commit)
}

func reverseApplied(c ops.Call, p proposal.Proposal) (*reversal, error) {
	a := p.Artifact
	if !p.Applied() && p.Damage != nil {
		return nil, p.Damage
	} else if !p.Applied() {
		return nil, fault.New(fault.InvalidInput, "%s has not been applied, so there is nothing to undo", a.ID.Short()).
			Next("to cancel it, run 'neutron withdraw %s'", a.ID.Short())
	}
	if err := cmp.Or(a.Inverse().Validate(), c.Store.CheckPayload(a)); err != nil {
		return nil, err
	}
	message := fmt.Sprintf("Undo \"%s\"\n\nThis takes back %s.", a.Subject(), a.ID)
	return &reversal{of: a.ID.Short(), deltas: intake.DeltasOf(a.Inverse()), message: message, undoes: a}, nil
}

func reverseCommit(c ops.Call, id artifact.ObjectID) (*reversal, error) {
	commit, err := c.Repo.ReadCommit(id)
	if err != nil {
		return nil, err
	}
	if len(commit.Parents) > 1 {
		return nil, fault.New(fault.InvalidInput, "commit %s is a merge, so what it changed depends on the parent", id.Short()).
			Next("to take back what it brought to its first parent, run 'neutron undo %s^1..%[1]s'", id.Short())
	}
	subject, _, _ := strings.Cut(strings.TrimSpace(commit.Message), "\n")
	back, err := reverseDeltas(c, string(id), id.Short(), fmt.Sprintf("Undo \"%s\"\n\nThis reverts commit %s.", subject, id))
	if err != nil {
		return nil, err
	}
	for _, p := range c.Proposals.NamedBy(commit) {
		if p.Applied() && slices.Equal(intake.DeltasOf(p.Artifact.Inverse()), back.deltas) {
			back.undoes = p.Artifact
		}
	}
	return back, nil
}

func reverseRange(c ops.Call, name string) (*reversal, error) {
	left, right, _ := git.CutRange(name)
	from, fromErr := c.Repo.NeedCommit(left)
	to, toErr := c.Repo.NeedCommit(right)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return nil, err
	}
	tip, err := c.Repo.ReadCommit(to)
	if err != nil {
		return nil, err
	}
	short, whole := from.Short()+".."+to.Short(), string(from+".."+to)
	message := fmt.Sprintf("Undo %s\n\nThis reverts the commits %s.", short, whole)
	if slices.Contains(tip.Parents, from) {
		subject, _, _ := strings.Cut(strings.TrimSpace(tip.Message), "\n")
		message = fmt.Sprintf("Undo \"%s\"\n\nThis reverts commit %s, reversing\nchanges made to %s.", subject, to, from)
	}
	return reverseDeltas(c, whole, short, message)
}

// reverseDeltas returns the inverse of what "propose --from" would take.
func reverseDeltas(c ops.Call, revisions, of, message string) (*reversal, error) {
	deltas, err := (&intake.Reader{Repo: c.Repo}).Deltas(revisions)
	if err != nil {
		return nil, err
	} else if len(deltas) == 0 {
		return nil, fault.New(fault.InvalidInput, "%s changes no file, so there is nothing to undo", of).Next("see 'git log --stat'; a range has the older commit first")
	}
	for i, delta := range deltas {
		deltas[i].Before, deltas[i].After = delta.After, delta.Before
	}
	return &reversal{of: of, deltas: deltas, message: message}, nil
}
