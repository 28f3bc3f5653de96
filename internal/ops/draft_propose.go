package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/draft"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/refs"
)

// DraftRequest asks for a draft's work to be proposed.
type DraftRequest struct {
	Intent
	Draft string   // a kept one; inside a run, empty for the run's own
	Paths []string // only the work at and below these
	From  string   // inside a run: what these commits of the draft changed, instead

	held *draft.Draft
}

// Drafted is what became of a draft's work. It has no proposal if there was no change.
type Drafted struct {
	Run  run.ID `json:"run"`
	Kept string `json:"draft,omitempty"` // where the draft's files are, if it stays
	*Proposed
	// Unapproved are the changed files that had uncommitted edits. The proposal
	// starts from those edits, and so does not put them up for review.
	Unapproved  []artifact.Path `json:"unapproved_edits,omitempty"`
	NotProposed []string        `json:"not_proposed,omitempty"`
}

// ProposeDraft merges a draft's work onto the checkout, and proposes the result.
var ProposeDraft = dispatch.Define(proposing, proposeDraft)

func proposeDraft(ctx context.Context, s *dispatch.Session, req DraftRequest) (*Drafted, error) {
	if s.Run != nil {
		return proposeLive(ctx, s, req)
	}
	d := req.held
	if d == nil && req.Draft == "" {
		return nil, fault.New(fault.InvalidInput, "there is no draft, because this is not inside 'neutron run'").Next("give the change as a patch or as files")
	} else if d == nil {
		var err error
		if d, err = holdDraft(ctx, s, req.Draft); err != nil {
			return nil, err
		}
		defer d.Unlock()
	}
	s.Run = &run.Info{Address: d.Address(), Task: d.Task} // for the proposal's tags
	res, err := proposeWork(ctx, s, d, req, len(req.Paths) > 0)
	if conflicts, ok := errors.AsType[intake.Conflicts](err); ok {
		err = fault.New(fault.ProjectStateMismatch, "the draft conflicts with later changes to %w", conflicts).
			Next("run 'neutron draft merge %s' to get both versions into the draft", d.Run)
	}
	switch {
	case err != nil && d.Usable() != nil:
		return nil, err
	case err != nil:
		if failure := fault.From(err); !strings.Contains(failure.Hint, string(d.Run)) {
			err = failure.Next("%s\nthen run 'neutron draft propose %s', which can also take only some paths", failure.Hint, d.Run)
		}
		return res, keep(d, err)
	case len(res.NotProposed) > 0:
		d.Reason = "it holds " + strings.Join(res.NotProposed, ", and ")
		return res, d.Save()
	case len(req.Paths) > 0:
		return res, nil
	}
	if err := d.Release(); err != nil {
		s.Warn(fmt.Sprintf("the draft could not be cleared away: %v", err))
	} else {
		res.Kept = ""
	}
	return res, nil
}

// proposeLive proposes from the draft that the caller is still working in.
func proposeLive(ctx context.Context, s *dispatch.Session, req DraftRequest) (*Drafted, error) {
	d, err := draft.Find(s.Repo, string(s.Run.ID))
	if err != nil {
		return nil, err
	}
	res, err := proposeWork(ctx, s, d, req, true)
	if conflicts, ok := errors.AsType[intake.Conflicts](err); ok {
		err = fault.New(fault.ProjectStateMismatch, "the draft conflicts with later changes to %w", conflicts).
			Next("leave those paths out, or end the run: its draft is kept, and the user can merge it")
	} else if err == nil && res.Proposed == nil {
		err = fault.New(fault.InvalidInput, "the draft has no change that the checkout lacks").Next("edit the files first; ignored files do not count")
	}
	if err != nil {
		return nil, err
	}
	return res, nil
}

// proposeWork stores the proposal. If the draft goes on, it remembers that.
func proposeWork(ctx context.Context, s *dispatch.Session, d *draft.Draft, req DraftRequest, goesOn bool) (*Drafted, error) {
	res := &Drafted{Run: d.Run, Kept: d.Dir}
	steps, err := weighSteps(s, d, req.After)
	if err != nil {
		return res, err
	}
	work, err := readWork(ctx, d, req, steps.counted)
	if err != nil {
		return res, err
	}
	if res.NotProposed = work.NotProposed; len(work.Deltas) == 0 {
		return res, nil
	}
	if len(steps.open) > 0 && !goesOn {
		last := steps.open[len(steps.open)-1]
		if rest, err := d.Work(ctx, steps.withOpen, nil); err == nil && len(rest.Deltas) == 0 {
			res.Proposed = &Proposed{ID: last.ID, Existing: true, Paths: last.Paths(), After: last.Predecessor}
			for _, a := range steps.open[:len(steps.open)-1] {
				res.Notes = append(res.Notes, fmt.Sprintf("more of the run's work is in %s: %s", a.ID.Short(), a.Subject()))
			}
			res.findUnapproved(s, last.Changes)
			return res, nil
		}
	}
	req.Message = cmp.Or(req.Message, d.Message, work.Message, "Changes made by "+filepath.Base(d.Command[0]))
	var changes []artifact.Change
	res.Proposed, err = proposeFrom(ctx, s, req.Intent, source{read: func(r *intake.Reader) (_ []artifact.Change, err error) {
		changes, err = r.Replay(ctx, work.Deltas)
		return changes, err
	}})
	if errors.Is(err, intake.ErrNoChange) {
		return res, nil
	} else if err != nil {
		return res, err
	}
	if len(req.Paths) == 0 && req.From == "" {
		res.Notes = append(res.Notes, steps.overlaps(res.ID)...)
	}
	if res.findUnapproved(s, changes); !goesOn && len(res.NotProposed) == 0 {
		return res, nil
	}
	if req.From != "" { // its files hold the commits before it too, and the proposal does not
		if work.Deltas, err = d.OnBase(ctx, steps.counted, work.Deltas); err != nil {
			return res, err
		}
	}
	return res, d.AddStep(res.ID, work.Deltas)
}

func (res *Drafted) findUnapproved(s *dispatch.Session, changes []artifact.Change) {
	if res.After != "" { // it starts from its predecessor's results
		return
	}
	var err error
	if res.Unapproved, err = s.Policy.Unexplained(s.Snapshot, s.Head.ID, changes); err != nil {
		s.Warn(fmt.Sprintf("cannot tell whether those files had unapproved edits: %v", err))
	}
}

func readWork(ctx context.Context, d *draft.Draft, req DraftRequest, steps []draft.Step) (*draft.Work, error) {
	if req.From != "" {
		return readCommits(ctx, d, req.From)
	}
	return d.Work(ctx, steps, req.Paths)
}

func readCommits(ctx context.Context, d *draft.Draft, revisions string) (*draft.Work, error) {
	own, err := d.OpenRepo(ctx)
	if err != nil {
		return nil, err
	}
	defer own.Close()
	reader := &intake.Reader{Repo: own}
	deltas, err := reader.Deltas(revisions)
	if err != nil {
		return nil, err
	}
	return &draft.Work{Deltas: deltas, Message: reader.Message}, d.Import(own, deltas)
}

// weighedSteps sorts a draft's steps by what became of their proposals.
type weighedSteps struct {
	counted  []draft.Step     // applied, or below the proposal that is being made
	withOpen []draft.Step     // those, and the ones that wait for review
	open     []*refs.Artifact // their proposals
	closed   []version        // rejected or withdrawn
}

// overlaps names the run's earlier proposals, whose work a whole one holds again.
func (w weighedSteps) overlaps(whole artifact.ID) (notes []string) {
	for _, a := range w.open {
		if a.ID != whole {
			notes = append(notes, fmt.Sprintf("%s, from earlier in this run, is still open; this one holds all the draft's work", a.ID.Short()))
		}
	}
	for _, v := range w.closed {
		notes = append(notes, fmt.Sprintf("%s, from earlier in this run, was %s; what the draft still has of it is in this one", v.id.Short(), closedStates[v.closing.Kind]))
	}
	return notes
}

func weighSteps(s *dispatch.Session, d *draft.Draft, after string) (weighedSteps, error) {
	var w weighedSteps
	steps, err := d.Steps()
	if err != nil {
		return w, err
	}
	below, err := stackAfter(s, after)
	for _, step := range steps {
		v := version{applied: true}
		if step.Proposal != "" {
			v = latest(s, step.Proposal)
		}
		switch {
		case v.applied || slices.ContainsFunc(below.waiting, func(a *refs.Artifact) bool { return a.ID == v.id }):
			w.counted, w.withOpen = append(w.counted, step), append(w.withOpen, step)
		case v.open():
			w.withOpen, w.open = append(w.withOpen, step), append(w.open, v.artifact)
		case v.closed():
			w.closed = append(w.closed, v)
		}
	}
	return w, err
}
