package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/draft"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/proposal/submit"
	"github.com/neutron/neutron/verify"
)

// DraftRequest asks for a draft's work to be proposed.
type DraftRequest struct {
	submit.Intent
	Draft string   // a prefix of its run's id; only for ProposeDraft
	Paths []string // only the work at and below these
	From  string   // only for ProposeLive: what these commits of the draft changed, instead

	locked *draft.Draft // set by the run that has just ended, in place of Draft
}

// Drafted is what became of a draft's work. It has no proposal if there was no change.
type Drafted struct {
	Run  run.ID `json:"run"`
	Kept string `json:"draft,omitempty"` // where the draft's files are, if it stays
	*ops.Proposed
	// Unapproved are the changed files that had uncommitted edits. The proposal
	// starts from those edits, and so does not put them up for review.
	Unapproved  []artifact.Path `json:"unapproved_edits,omitempty"`
	NotProposed []string        `json:"not_proposed,omitempty"`
	// Unrevised is the proposal that the draft started from, if the draft's work is still the same change.
	Unrevised artifact.ID `json:"unrevised,omitempty"`
}

// The operations that merge a draft's work onto the checkout and propose the
// result: ProposeDraft for a draft that was kept, and ProposeLive for the one that
// the caller is working in.
var (
	ProposeDraft = ops.Mutation(ops.Spec{Name: "propose", Role: verify.Proposer}, proposeDraft)
	ProposeLive  = ops.Mutation(ops.Spec{Name: "propose", Role: verify.Proposer, ForAgents: true}, proposeLive)
)

func proposeDraft(ctx context.Context, c ops.Call, req DraftRequest) (_ *Drafted, did ops.Effect, err error) {
	d := req.locked
	if d == nil {
		if d, err = lockDraft(ctx, c.Repo, req.Draft); err != nil {
			return nil, did, err
		}
		defer d.Unlock()
	}
	c.Run = &run.Info{Address: d.Address(), Task: d.Task} // for the proposal's tags
	res, err := proposeWork(ctx, c, d, req, len(req.Paths) > 0)
	did = res.effect()
	conflicts, hasConflicts := errors.AsType[intake.Conflicts](err)
	switch {
	case err != nil && d.Usable() != nil:
		return nil, did, err
	case hasConflicts:
		return res, did, keep(d, fault.New(fault.ProjectStateMismatch, "the draft conflicts with later changes to %w", conflicts).
			Next("run 'neutron draft merge %s' to get both versions into the draft", d.Run))
	case err != nil:
		failure := fault.From(err)
		return res, did, keep(d, failure.Next("%s\nthen run 'neutron draft propose %s', which can also take only some paths", failure.Hint, d.Run))
	case len(res.NotProposed) > 0:
		d.Reason = "it holds " + strings.Join(res.NotProposed, ", and ")
		return res, did, d.Save()
	case len(req.Paths) > 0:
		return res, did, nil
	}
	if err := d.Release(); err != nil {
		c.Warn(fmt.Sprintf("the draft could not be cleared away: %v", err))
	} else {
		res.Kept = ""
	}
	return res, did, nil
}

func proposeLive(ctx context.Context, c ops.Call, req DraftRequest) (_ *Drafted, did ops.Effect, err error) {
	if c.Run == nil {
		return nil, did, fault.New(fault.InvalidInput, "there is no draft, because this is not inside 'neutron run'").Next("give the change as a patch or as files")
	}
	d, err := draft.Find(c.Repo, string(c.Run.ID))
	if err != nil {
		return nil, did, err
	}
	if d.Trying != "" {
		return nil, did, fault.New(fault.InvalidInput, "this draft only tries %s, and is thrown away", d.Trying.Short()).
			Next("to revise that, a person runs 'neutron run --from %s -- COMMAND'", d.Trying.Short())
	}
	res, err := proposeWork(ctx, c, d, req, true)
	if conflicts, ok := errors.AsType[intake.Conflicts](err); ok {
		err = fault.New(fault.ProjectStateMismatch, "the draft conflicts with later changes to %w", conflicts).
			Next("leave those paths out, or end the run: its draft is kept, and the user can merge it")
	} else if res.Unrevised != "" {
		err = fault.New(fault.InvalidInput, "the draft has no change that %s lacks", res.Unrevised.Short()).Next("edit the files first; ignored files do not count")
	} else if err == nil && res.Proposed == nil {
		err = fault.New(fault.InvalidInput, "the draft has no change that the checkout lacks").Next("edit the files first; ignored files do not count")
	}
	if err != nil {
		return nil, res.effect(), err
	}
	return res, res.effect(), nil
}

func (res *Drafted) effect() (did ops.Effect) {
	if res.Proposed != nil {
		_, did, _ = ops.Submitted(res.Stored, nil)
	}
	did.Run = res.Run
	return did
}

// proposeWork stores the proposal. If the draft goes on, it remembers that.
func proposeWork(ctx context.Context, c ops.Call, d *draft.Draft, req DraftRequest, goesOn bool) (*Drafted, error) {
	res := &Drafted{Run: d.Run, Kept: d.Dir}
	plan, err := planFor(c.Proposals, d, req.After)
	if err != nil {
		return res, err
	}
	work, err := readWork(ctx, d, req, plan.counted)
	if err != nil {
		return res, err
	}
	if res.NotProposed = work.NotProposed; len(work.Deltas) == 0 {
		return res, nil
	}
	if len(plan.open) > 0 && !goesOn {
		last := plan.open[len(plan.open)-1]
		if rest, err := d.Work(ctx, plan.withOpen, nil); err == nil && len(rest.Deltas) == 0 {
			res.Proposed = &ops.Proposed{Stored: &submit.Stored{ID: last.ID, Existing: true, Paths: last.Paths(), After: last.Predecessor}}
			for _, a := range plan.open[:len(plan.open)-1] {
				res.Notes = append(res.Notes, fmt.Sprintf("more of the run's work is in %s: %s", a.ID.Short(), a.Subject()))
			}
			res.findUnapproved(c, last.Changes)
			return res, nil
		}
	}
	req.Message, req.After = cmp.Or(req.Message, plan.message, work.Message, defaultMessage(d)), string(plan.below.Top)
	var changes []artifact.Change
	source := submit.Source{Read: func(r *intake.Reader) (_ []artifact.Change, err error) {
		changes, err = r.Replay(ctx, work.Deltas)
		return changes, err
	}}
	whole := len(req.Paths) == 0 && req.From == ""
	author := c.Author()
	author.Branch = d.Branch
	var stored *submit.Stored
	if whole && plan.revises != nil {
		stored, err = author.Revise(ctx, *plan.revises, req.Intent, source)
	} else {
		stored, err = author.Propose(ctx, req.Intent, source)
	}
	switch {
	case errors.Is(err, submit.ErrNotRevised):
		res.Unrevised = plan.revises.ID
		return res, nil
	case errors.Is(err, intake.ErrNoChange):
		return res, nil
	case err != nil:
		return res, err
	}
	if res.Proposed = (&ops.Proposed{Stored: stored}); whole {
		res.Notes = append(res.Notes, plan.notes(res.ID)...)
	}
	if res.findUnapproved(c, changes); !goesOn && len(res.NotProposed) == 0 {
		return res, nil
	}
	if req.From != "" { // its files hold the commits before it too, and the proposal does not
		if work.Deltas, err = d.OnBase(ctx, plan.counted, work.Deltas); err != nil {
			return res, err
		}
	}
	return res, d.AddStep(res.ID, work.Deltas)
}

func defaultMessage(d *draft.Draft) string {
	if len(d.Command) == 0 {
		return "Changes made in a draft"
	}
	return "Changes made by " + filepath.Base(d.Command[0])
}

func (res *Drafted) findUnapproved(c ops.Call, changes []artifact.Change) {
	if res.After != "" { // it starts from its predecessor's results
		return
	}
	var err error
	if res.Unapproved, err = c.Policy.Unexplained(c.Proposals.Snapshot, c.Head.ID, changes); err != nil {
		c.Warn(fmt.Sprintf("cannot tell whether those files had unapproved edits: %v", err))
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
