package ops

import (
	"cmp"
	"context"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/draft"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/verify"
)

// Listing and dropping need no role: drafts are their user's own files.
var (
	ListDrafts = dispatch.Define(dispatch.Spec{Name: "draft list"}, listDrafts)
	DropDrafts = dispatch.Define(dispatch.Spec{Name: "draft drop", Mutates: true}, dropDrafts)
	MergeDraft = dispatch.Define(dispatch.Spec{Name: "draft merge", Role: verify.Proposer, Mutates: true}, mergeDraft)
)

// DraftView is a draft as the list shows it.
type DraftView struct {
	Run        run.ID         `json:"run"`
	Generation run.Generation `json:"generation"`
	Running    bool           `json:"running"`
	Started    time.Time      `json:"started,omitzero"`
	Dir        string         `json:"draft"`
	Command    []string       `json:"command"`
	Task       string         `json:"task,omitempty"`
	Reason     string         `json:"reason,omitempty"` // why it was kept
}

// Drafts is the checkout's drafts, oldest first.
type Drafts struct {
	Drafts []DraftView `json:"drafts"`
}

func listDrafts(_ context.Context, s *dispatch.Session, _ struct{}) (*Drafts, error) {
	all, err := draft.List(s.Repo)
	if err != nil {
		return nil, err
	}
	res := &Drafts{[]DraftView{}}
	for _, d := range all {
		view := DraftView{d.Run, d.Generation, d.Running(), d.Started, d.Dir, append([]string{}, d.Command...), d.Task, ""}
		if err := d.Usable(); err != nil {
			view.Reason = err.Error()
		} else if !view.Running {
			view.Reason = cmp.Or(d.Reason, "neutron was killed during the run")
		}
		res.Drafts = append(res.Drafts, view)
	}
	return res, nil
}

func holdDraft(ctx context.Context, s *dispatch.Session, prefix string) (*draft.Draft, error) {
	d, err := draft.Find(s.Repo, prefix)
	if err != nil {
		return nil, err
	}
	s.Effect.Run = d.Run
	return d, d.Lock(ctx)
}

// DropDraftsRequest names what to delete.
type DropDraftsRequest struct {
	Drafts []string
	Spares bool // the copies that are kept for reuse
}

// Validate checks that there is something to drop.
func (r DropDraftsRequest) Validate() error {
	if len(r.Drafts) == 0 && !r.Spares {
		return fault.New(fault.InvalidInput, "there is nothing to drop").Next("name a draft from 'neutron draft list', or give --spares")
	}
	return nil
}

// DroppedDrafts is what was deleted.
type DroppedDrafts struct {
	Runs   []run.ID `json:"runs"`
	Spares int      `json:"spares"`
}

func dropDrafts(ctx context.Context, s *dispatch.Session, req DropDraftsRequest) (res *DroppedDrafts, err error) {
	var held []*draft.Draft
	for _, prefix := range req.Drafts { // all or none
		d, err := holdDraft(ctx, s, prefix)
		if err != nil {
			return nil, err
		}
		defer d.Unlock()
		held = append(held, d)
	}
	res = &DroppedDrafts{Runs: []run.ID{}}
	for _, d := range held {
		if err := d.Drop(); err != nil {
			return res, err
		}
		res.Runs = append(res.Runs, d.Run)
	}
	if req.Spares {
		res.Spares, err = draft.DropSpares(s.Repo)
	}
	return res, err
}

// MergedDraft lists the conflicts that now wait in a draft.
type MergedDraft struct {
	Run      run.ID          `json:"run"`
	Dir      string          `json:"draft"`
	Marked   []artifact.Path `json:"marked"`
	Unmarked []artifact.Path `json:"unmarked"` // the draft's version stays, and will replace the checkout's
}

func mergeDraft(ctx context.Context, s *dispatch.Session, req Target) (*MergedDraft, error) {
	d, err := holdDraft(ctx, s, req.ID)
	if err != nil {
		return nil, err
	}
	defer d.Unlock()
	steps, err := weighSteps(s, d, "")
	if err != nil {
		return nil, err
	}
	work, err := d.Work(ctx, steps.counted, nil)
	if err != nil {
		return nil, err
	}
	found, err := d.MarkConflicts(ctx, work)
	if err != nil {
		return nil, err
	}
	return &MergedDraft{d.Run, d.Dir, append([]artifact.Path{}, found.Marked...), append([]artifact.Path{}, found.Unmarked...)}, nil
}
