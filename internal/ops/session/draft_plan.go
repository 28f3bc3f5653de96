package session

import (
	"context"
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/draft"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/submit"
	"github.com/neutron/neutron/refs"
)

// plan says where a draft's next proposal goes, given what has become of the proposals that the draft
// started from or has made.
type plan struct {
	below   proposal.Stack
	revises *proposal.Proposal // of which it is the next version, if it holds all the draft's work
	remarks []string           // on what happened to those proposals during the run

	counted  []draft.Step        // the steps that are applied, or in below
	withOpen []draft.Step        // those, and the ones that wait for review
	open     []*refs.Artifact    // their proposals
	closed   []proposal.Proposal // those of the other steps, which were rejected or withdrawn
}

// planFor makes the plan. after is the proposal to build on, if not the one that the draft began on.
func planFor(ctx context.Context, set proposal.Set, d *draft.Draft, after string) (*plan, error) {
	steps, err := d.Steps()
	if err != nil {
		return nil, err
	}
	p := &plan{}
	if after != "" {
		p.below, err = set.StackOn(after)
	} else {
		p.below, _, err = set.ResolveBase(&refs.Artifact{ID: d.Supersedes, Manifest: &artifact.Manifest{Predecessor: d.After}})
	}
	if err == nil && d.Supersedes != "" {
		err = p.findVersion(set, d, steps)
	}
	for _, step := range steps {
		var made proposal.Proposal
		if step.Proposal != "" {
			made = set.Latest(step.Proposal)
		}
		switch {
		case step.Proposal == "" || made.Applied() || p.buildsOn(made.ID):
			p.counted, p.withOpen = append(p.counted, step), append(p.withOpen, step)
		case made.Open():
			p.withOpen, p.open = append(p.withOpen, step), append(p.open, made.Artifact)
		case made.Closed():
			p.closed = append(p.closed, made)
		}
	}
	if p.revises == nil {
		p.findSentBack(ctx, set)
	}
	return p, err
}

// findSentBack makes the work the next version of the run's own last proposal to which changes are
// requested, if both build on the same. Otherwise that request would stay open.
func (p *plan) findSentBack(ctx context.Context, set proposal.Set) {
	for _, a := range p.open {
		if below, _, err := set.ResolveBase(a); err != nil || below.Top != p.below.Top {
			continue
		}
		sent := set.Of(a)
		requested, err := set.ChangesRequested(ctx, sent)
		if err != nil {
			p.remarks = append(p.remarks, fmt.Sprintf("some feedback on %s could not be read: %v", a.ID.Short(), err))
		}
		if requested {
			p.revises = &sent
		}
	}
}

func (p *plan) buildsOn(id artifact.ID) bool {
	return slices.ContainsFunc(p.below.Waiting, func(a *refs.Artifact) bool { return a.ID == id })
}

// findVersion finds the latest version of the proposal that the draft started from. If that has been
// applied, or is to be built on, only what the draft has added to it is left to propose.
func (p *plan) findVersion(set proposal.Set, d *draft.Draft, steps []draft.Step) (err error) {
	known := d.Supersedes // the last version whose content the draft has had
	for _, step := range steps {
		if made := set.Get(step.Proposal).Artifact; step.Proposal != "" && made != nil && slices.Contains(set.EarlierVersions(made), known) {
			known = made.ID
		}
	}
	latest := set.Latest(known)
	switch {
	case latest.Applied() || p.buildsOn(latest.ID):
		p.counted, err = d.SeedStep()
		p.withOpen = slices.Clone(p.counted)
		if latest.Applied() {
			p.remarks = append(p.remarks, fmt.Sprintf("%s was applied meanwhile, so this is a change on top of it", latest.ID.Short()))
		}
		return err
	case latest.ID != known:
		p.remarks = append(p.remarks, fmt.Sprintf("%s was superseded by %s meanwhile; edits that were made only in that version are not in this one", known.Short(), latest.ID.Short()))
	}
	if latest.Open() {
		for _, id := range set.BuildingOn(latest.ID) {
			p.remarks = append(p.remarks, fmt.Sprintf("%s builds on the old version; 'neutron refresh %[1]s' moves it over", id.Short()))
		}
	}
	p.revises = &latest
	return nil
}

// notes returns what to say of proposals that hold all the draft's work, and so that of the run's earlier
// proposals again.
func (p *plan) notes(whole []*submit.Stored) []string {
	notes := p.remarks
	revised := func(id artifact.ID) bool { return p.revises != nil && p.revises.ID == id }
	for _, a := range p.open {
		if !revised(a.ID) && !slices.ContainsFunc(whole, func(stored *submit.Stored) bool { return stored.ID == a.ID }) {
			notes = append(notes, fmt.Sprintf("%s, from earlier in this run, is still open; this one holds all the draft's work", a.ID.Short()))
		}
	}
	for _, closed := range p.closed {
		if !revised(closed.ID) {
			notes = append(notes, fmt.Sprintf("%s, from earlier in this run, was %s; what the draft still has of it is in this one", closed.ID.Short(), closed.ClosedAs()))
		}
	}
	return notes
}
