package query

import (
	"context"
	"slices"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/refs"
)

// feedback checks the change requests, range comments and replies.
func (e *examination) feedback(context.Context) {
	recorded, _ := e.snap.Recorded() // the check of the store reports a failure
	var damage []string
	intact, unknown := 0, 0
	for _, id := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.snap.Proposals(), recorded)))) {
		if _, err := e.snap.Artifact(id); err != nil {
			continue // and this too
		}
		notes, err := e.snap.Feedback(id)
		// A ref that cannot be read fails in the same words for each proposal.
		if err != nil && !slices.Contains(damage, err.Error()) {
			damage = append(damage, err.Error())
			e.failed(err, fault.From(err).Hint)
		}
		for _, note := range notes {
			if note.Kind == refs.Unknown {
				unknown++
			} else {
				intact++
			}
		}
	}
	if unknown > 0 {
		e.warn("a newer neutron wrote "+safetext.Count(unknown, "record")+" that this one does not show", "upgrade neutron")
	}
	if len(damage) == 0 && intact > 0 {
		e.fine("every digest and signature of %s is right", safetext.Count(intact, "record"))
	}
}
