package ops

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/checkout"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/intake"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/verify"
)

// Intent is what a proposer says about a change, whatever its source.
type Intent struct {
	Message string
	Task    string
	After   string // the open proposal that it builds on
}

// ProposeRequest names one source of a change.
type ProposeRequest struct {
	Intent
	Patch     string
	From      string
	Dir       string
	Set       []string
	Delete    []string
	Take      bool
	TakePaths []string
	Stdin     io.Reader `json:"-"`
}

const sourcesHint = `give one source of the change:
  --patch FILE         a diff, a mailbox or a '*** Begin Patch' envelope; - reads standard input
  --take [PATH...]     move uncommitted edits into the proposal
  --from REV | A..B    what those commits changed
  --dir DIR            how a copy of the project differs from this checkout
  --set PATH=FILE      whole files; repeat it, and combine it with --delete PATH`

// Validate checks that there is exactly one source.
func (r ProposeRequest) Validate() error {
	sources := 0
	for _, given := range []bool{r.Patch != "", r.From != "", r.Dir != "", len(r.Set)+len(r.Delete) > 0, r.Take} {
		if given {
			sources++
		}
	}
	switch {
	case len(r.TakePaths) > 0 && !r.Take:
		return fault.New(fault.InvalidInput, "unexpected argument %q: only --take takes paths", r.TakePaths[0]).Next(sourcesHint)
	case sources == 0:
		return fault.New(fault.InvalidInput, "there is nothing to propose").Next(sourcesHint)
	case sources > 1:
		return fault.New(fault.InvalidInput, "a proposal comes from one source").Next(sourcesHint)
	}
	return nil
}

// Proposed is an open proposal.
type Proposed struct {
	ID         artifact.ID     `json:"id"`
	Existing   bool            `json:"existing"` // it was open already
	Paths      []artifact.Path `json:"paths"`
	Notes      []string        `json:"notes,omitempty"` // what was repaired or left out
	After      artifact.ID     `json:"after,omitempty"`
	Supersedes artifact.ID     `json:"supersedes,omitempty"`
	LeftOut    []artifact.Path `json:"left_out,omitempty"` // of the superseded one, in whole or in part
	*Written                   // only with --take
}

// Propose stores a change as an artifact.
var Propose = dispatch.Define(proposing, propose)

var proposing = dispatch.Spec{Name: "propose", Role: verify.Proposer, Mutates: true}

func propose(ctx context.Context, s *dispatch.Session, req ProposeRequest) (*Proposed, error) {
	from := source{wholeTree: req.Take || req.Dir != "", made: req.Take, read: func(r *intake.Reader) ([]artifact.Change, error) {
		switch {
		case req.Patch != "":
			return r.Patch(ctx, req.Patch, req.Stdin)
		case req.From != "":
			return r.Commits(ctx, req.From)
		case req.Dir != "":
			return r.Dir(ctx, req.Dir)
		case req.Take:
			return r.Edits(ctx, req.TakePaths)
		}
		return r.Files(ctx, req.Set, req.Delete, req.Stdin)
	}}
	if req.Take {
		return take(ctx, s, req.Intent, from)
	}
	return proposeFrom(ctx, s, req.Intent, from)
}

// take proposes edits and moves them out of the working tree. Edits are changes
// from HEAD, so one that builds on a proposal is taken first and then moved on top.
func take(ctx context.Context, s *dispatch.Session, intent Intent, from source) (*Proposed, error) {
	below, err := stackAfter(s, intent.After)
	if err != nil {
		return nil, err
	}
	if read := from.read; below.top != "" {
		intent.After = ""
		from.read = func(r *intake.Reader) ([]artifact.Change, error) {
			changes, err := read(r)
			if err != nil {
				return nil, err
			}
			return changes, below.admitEdits(ctx, s, changes)
		}
	}
	res, err := proposeFrom(ctx, s, intent, from)
	if err != nil {
		return nil, err
	}
	result, err := apply.Take(ctx, s.Store, apply.Move{ID: res.ID, Transaction: s.Transaction})
	if res.Written = written(s, result); err != nil || below.top == "" {
		return res, err
	}
	taken, err := reload(s, res.ID)
	if err != nil {
		return res, err
	}
	stacked, err := rebuild(context.WithoutCancel(ctx), s, taken, below)
	if err != nil {
		return res, fmt.Errorf("the edits are in %s, which could not be put on top of %s: %w", res.ID.Short(), below.top.Short(), err)
	}
	stacked.Written, stacked.Notes = res.Written, append(res.Notes, stacked.Notes...)
	return stacked, nil
}

// source is where a proposal's changes come from.
type source struct {
	read      func(*intake.Reader) ([]artifact.Change, error)
	wholeTree bool // it needs the untracked files, whatever the policy binds
	made      bool // the working tree holds the results already
}

// proposeFrom reads a source against the working tree and stores the proposal.
func proposeFrom(ctx context.Context, s *dispatch.Session, intent Intent, from source) (*Proposed, error) {
	scope := s.Policy.Bind
	if from.wholeTree {
		scope = artifact.BindTree
	}
	below, err := stackAfter(s, intent.After)
	if err != nil {
		return nil, err
	}
	tree, err := below.open(ctx, s, scope)
	if err != nil {
		return nil, err
	}
	reader := &intake.Reader{Repo: s.Repo, Tree: tree, Head: s.Head}
	changes, err := from.read(reader)
	if err != nil {
		return nil, err
	}
	m := &artifact.Manifest{Message: cmp.Or(intent.Message, reader.Message), Task: intent.Task, Predecessor: below.top, Changes: changes}
	res, err := storeProposal(ctx, s, tree, m, from.made)
	if err != nil {
		return nil, err
	}
	res.Notes = slices.Concat(reader.Notes, below.takenBack(changes))
	return res, nil
}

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
	if err := tree.Contain(ctx, fromHere); err != nil {
		return "", err
	}
	state, err := tree.State(ctx, m.Paths())
	if err != nil {
		return "", err
	}
	if moved := state.Unexpected(fromHere); len(moved) > 0 {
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
