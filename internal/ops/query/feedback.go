package query

import (
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Feedback is what a reviewer has told the proposer.
type Feedback struct {
	Kind     refs.Kind        `json:"kind"`     // a comment or a rejection
	Proposal artifact.ID      `json:"proposal"` // the version that it was said of
	By       verify.Principal `json:"by"`
	Time     time.Time        `json:"time"`
	Path     artifact.Path    `json:"path,omitempty"`
	Line     int              `json:"line,omitempty"`
	Message  string           `json:"message"`
}

// feedbackOn returns what reviewers have said of a and of the versions before
// it, oldest first. Agents act on it, so only notes signed by a maintainer count.
func feedbackOn(set proposal.Set, a *refs.Artifact) []Feedback {
	var all []Feedback
	for _, id := range slices.Backward(append([]artifact.ID{a.ID}, set.EarlierVersions(a)...)) {
		for _, note := range set.Get(id).Notes {
			if (note.Kind == refs.Comment || note.Kind == refs.Rejection) && set.Policy.ByReviewer(id, note) {
				by, _ := set.Policy.Owner(note.Key())
				all = append(all, Feedback{note.Kind, id, by, note.Time, note.Path, note.Line, note.Message})
			}
		}
	}
	return all
}
