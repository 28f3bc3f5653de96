package session

import (
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/draft"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/refs"
)

// sortedSteps groups a draft's steps by what became of their proposals.
type sortedSteps struct {
	counted  []draft.Step        // applied, or below the proposal that is being made
	withOpen []draft.Step        // those, and the ones that wait for review
	open     []*refs.Artifact    // their proposals
	closed   []proposal.Proposal // rejected or withdrawn
}

// overlaps names the run's earlier proposals, whose work a whole one holds again.
func (w sortedSteps) overlaps(whole artifact.ID) (notes []string) {
	for _, a := range w.open {
		if a.ID != whole {
			notes = append(notes, fmt.Sprintf("%s, from earlier in this run, is still open; this one holds all the draft's work", a.ID.Short()))
		}
	}
	for _, p := range w.closed {
		notes = append(notes, fmt.Sprintf("%s, from earlier in this run, was %s; what the draft still has of it is in this one", p.ID.Short(), p.ClosedAs()))
	}
	return notes
}

func sortSteps(set proposal.Set, d *draft.Draft, after string) (sortedSteps, error) {
	var w sortedSteps
	steps, err := d.Steps()
	if err != nil {
		return w, err
	}
	below, err := set.StackOn(after)
	for _, step := range steps {
		var p proposal.Proposal
		if step.Proposal != "" {
			p = set.Latest(step.Proposal)
		}
		switch {
		case step.Proposal == "" || p.Applied() || slices.ContainsFunc(below.Waiting, func(a *refs.Artifact) bool { return a.ID == p.ID }):
			w.counted, w.withOpen = append(w.counted, step), append(w.withOpen, step)
		case p.Open():
			w.withOpen, w.open = append(w.withOpen, step), append(w.open, p.Artifact)
		case p.Closed():
			w.closed = append(w.closed, p)
		}
	}
	return w, err
}
