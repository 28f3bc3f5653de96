package ops

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/proposal/intake"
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
