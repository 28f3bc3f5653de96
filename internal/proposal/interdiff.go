package proposal

import (
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/safetext"
)

// Interdiff is how a change differs from what a reviewer has read or approved before.
type Interdiff struct {
	ID          artifact.ID     `json:"id"` // of the earlier version
	Same        bool            `json:"same"`
	Moved       []artifact.Path `json:"moved,omitempty"`           // the same change, to a file that was edited elsewhere
	Differs     []artifact.Path `json:"differs,omitempty"`         // Changes goes from the earlier result to the new one
	Anew        []artifact.Path `json:"anew,omitempty"`            // new or not comparable; Changes has the whole change
	LeftOut     []artifact.Path `json:"left_out,omitempty"`        // no longer changed
	Unsure      []artifact.Path `json:"context_differs,omitempty"` // the earlier lines may have landed elsewhere
	Message     bool            `json:"message_differs,omitempty"`
	Predecessor bool            `json:"predecessor_differs,omitempty"`

	Changes     []artifact.Change `json:"-"`
	Diff        string            `json:"diff,omitempty"`         // for the client to fill in
	Context     []artifact.Change `json:"-"`                      // how the base of each Unsure file has changed
	ContextDiff string            `json:"context_diff,omitempty"` // for the client to fill in

	Resolved   []artifact.Path `json:"resolved,omitempty"`   // of Differs: the earlier result has conflict markers
	Redirected []Redirect      `json:"redirected,omitempty"` // the change has followed a rename
	OnlyRead   bool            `json:"only_read,omitempty"`  // the reviewer has no approval of the earlier version that counts
	Rejected   bool            `json:"rejected,omitempty"`   // the earlier version was
	Also       []artifact.ID   `json:"also,omitempty"`       // for an attestation: the other approvals that it starts from
}

func (d *Interdiff) differs() bool {
	return len(d.Changes)+len(d.LeftOut)+len(d.Redirected) > 0 || d.Message || d.Predecessor
}

// Lines describes the interdiff in words.
func (d *Interdiff) Lines() []string {
	ids := []string{d.ID.Short()}
	for _, id := range d.Also {
		ids = append(ids, id.Short())
	}
	version := safetext.List(ids) + ", which you approved"
	if d.OnlyRead {
		version = d.ID.Short() + ", which you read"
	}
	if d.Rejected {
		version += " and which was rejected"
	}
	switch {
	case d.Same && len(d.Moved) > 0:
		return []string{fmt.Sprintf("Nothing differs from %s; only the lines around it have changed, in %s.", version, safetext.List(d.Moved))}
	case d.Same:
		return []string{"Nothing differs from " + version + "."}
	}
	lines := []string{"This differs from " + version + ":"}
	if len(d.Unsure) > 0 && !d.differs() {
		lines[0] = "This has the same lines as " + version + ", but perhaps not in the same place:"
	}
	edited := slices.DeleteFunc(slices.Clone(d.Differs), func(path artifact.Path) bool { return slices.Contains(d.Resolved, path) })
	for _, part := range []struct {
		label string
		paths []artifact.Path
	}{
		{"changed since", edited}, {"a conflict was resolved, as shown from its markers", d.Resolved}, {"to be read in full", d.Anew},
		{"left out", d.LeftOut}, {"changed around them, so check where your lines land", d.Unsure},
	} {
		if len(part.paths) > 0 {
			lines = append(lines, fmt.Sprintf("  %s: %s", part.label, safetext.List(part.paths)))
		}
	}
	for _, r := range d.Redirected {
		lines = append(lines, fmt.Sprintf("  it now changes %s in place of %s", r.To, r.From))
	}
	if d.Message {
		lines = append(lines, "  the message differs")
	}
	if d.Predecessor {
		lines = append(lines, "  it does not build on the same change in the same place")
	}
	return lines
}
