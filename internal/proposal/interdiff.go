package proposal

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/proposal/diff"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Interdiff is how a proposal differs from an earlier version that a reviewer approved.
type Interdiff struct {
	ID          artifact.ID     `json:"id"` // of that version
	Same        bool            `json:"same"`
	Moved       []artifact.Path `json:"moved,omitempty"`           // the same change, to a file that was edited elsewhere
	Differs     []artifact.Path `json:"differs,omitempty"`         // Changes goes from the approved result to the new one
	Anew        []artifact.Path `json:"anew,omitempty"`            // new or not comparable; Changes has the whole change
	LeftOut     []artifact.Path `json:"left_out,omitempty"`        // no longer changed
	Unsure      []artifact.Path `json:"context_differs,omitempty"` // the approved lines may have landed elsewhere
	Message     bool            `json:"message_differs,omitempty"`
	Predecessor bool            `json:"predecessor_differs,omitempty"`

	Changes     []artifact.Change `json:"-"`
	Diff        string            `json:"diff,omitempty"`         // for the client to fill in
	Context     []artifact.Change `json:"-"`                      // how the base of each Unsure file has changed
	ContextDiff string            `json:"context_diff,omitempty"` // for the client to fill in
}

func (d *Interdiff) differs() bool {
	return len(d.Changes)+len(d.LeftOut) > 0 || d.Message || d.Predecessor
}

// Lines describes the interdiff in words.
func (d *Interdiff) Lines() []string {
	version := d.ID.Short() + ", which you approved"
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
	for _, part := range []struct {
		label string
		paths []artifact.Path
	}{{"changed since", d.Differs}, {"to be read in full", d.Anew}, {"left out", d.LeftOut}, {"changed around them, so check where your lines land", d.Unsure}} {
		if len(part.paths) > 0 {
			lines = append(lines, fmt.Sprintf("  %s: %s", part.label, safetext.List(part.paths)))
		}
	}
	if d.Message {
		lines = append(lines, "  the message differs")
	}
	if d.Predecessor {
		lines = append(lines, "  it does not build on the same change in the same place")
	}
	return lines
}

// SinceApproved compares a with the newest earlier version that the reviewer
// approved. Supersession links are unsigned, so they only select the diff base.
// In doubt it returns nil, and the reviewer reads everything.
func (s Set) SinceApproved(ctx context.Context, reviewer verify.Principal, a *refs.Artifact) *Interdiff {
	if reviewer == "" {
		return nil
	}
	for _, id := range s.EarlierVersions(a) {
		p := s.Get(id)
		// An approval that was used, or overruled by a maintainer, must not shorten a new review.
		if p.Damage != nil || p.Applied() || slices.ContainsFunc(p.Notes, func(n refs.Note) bool { return n.Kind.Closes() && s.Policy.ByReviewer(id, n) }) {
			return nil
		}
		signed, unrevoked := false, false
		for _, note := range p.Notes {
			if owner, _ := s.Policy.Owner(note.Key()); note.Kind == refs.Approval && owner == reviewer && s.Policy.ByReviewer(id, note) {
				_, revoked := s.Policy.RevocationOf(note, p.Notes)
				signed, unrevoked = true, unrevoked || !revoked
			}
		}
		if unrevoked && p.Artifact != nil {
			return s.interdiff(ctx, p.Artifact, a)
		} else if signed {
			return nil
		}
	}
	return nil
}

func (s Set) interdiff(ctx context.Context, approved, a *refs.Artifact) *Interdiff {
	d := &Interdiff{
		ID: approved.ID, Message: approved.Message != a.Message,
		Predecessor: !s.samePredecessor(ctx, approved, a), LeftOut: PathsLeftOut(approved, a.Manifest),
	}
	for _, now := range a.Changes {
		then, found := approved.Change(now.Path)
		if then == now {
			continue
		}
		var expected artifact.Content
		if found {
			expected, found = s.rebased(ctx, then, now)
		}
		placed := found && s.landsInSamePlace(then, now, expected)
		if found && !placed {
			d.Unsure, d.Context = append(d.Unsure, now.Path), append(d.Context, artifact.Change{Path: now.Path, Before: then.Before, After: now.Before})
		}
		switch {
		case !found:
			d.Anew, d.Changes = append(d.Anew, now.Path), append(d.Changes, now)
		case expected != now.After:
			d.Differs, d.Changes = append(d.Differs, now.Path), append(d.Changes, artifact.Change{Path: now.Path, Before: expected, After: now.After})
		case placed && then.Before.Digest != now.Before.Digest:
			d.Moved = append(d.Moved, now.Path)
		}
	}
	d.Same = !d.differs() && len(d.Unsure) == 0
	return d
}

// samePredecessor reports whether two versions build on the same change.
func (s Set) samePredecessor(ctx context.Context, approved, a *refs.Artifact) bool {
	if approved.Predecessor == a.Predecessor {
		return true
	} else if approved.Predecessor == "" || a.Predecessor == "" {
		return false
	}
	then, now := s.Get(approved.Predecessor).Artifact, s.Get(a.Predecessor).Artifact
	return then != nil && now != nil && slices.EqualFunc(then.Changes, now.Changes, func(then, now artifact.Change) bool {
		expected, ok := s.rebased(ctx, then, now)
		return ok && then.Path == now.Path && expected == now.After && s.landsInSamePlace(then, now, expected)
	})
}

// landsInSamePlace double-checks the result of rebased. Refresh uses the same
// merge, so the two would agree even if it put the lines in the wrong place.
func (s Set) landsInSamePlace(then, now artifact.Change, expected artifact.Content) bool {
	now.After = expected
	return diff.SamePlace(s.store(), then, now)
}

// rebased merges the approved change onto the file that the new one starts from.
// Results are compared, because equal lists of added and removed lines could
// belong to different places in a file.
func (s Set) rebased(ctx context.Context, then, now artifact.Change) (artifact.Content, bool) {
	if then == now {
		return now.After, true
	}
	if s.store().CopyContent(io.Discard, then.Before) != nil || s.store().CopyContent(io.Discard, then.After) != nil {
		return artifact.Content{}, false
	}
	repo := s.repo()
	merged, err := repo.MergeFile(ctx, git.EntryOf(then.Before), git.EntryOf(now.Before), git.EntryOf(then.After))
	if err != nil {
		return artifact.Content{}, false
	}
	if merged.Data == nil {
		content, err := repo.ContentOf(merged.Entry)
		return content, err == nil
	}
	batch := repo.NewBatch()
	content, err := batch.Stream(merged.Mode, int64(len(merged.Data)), git.FromBytes(merged.Data))
	if err == nil && content.Digest != now.After.Digest { // a diff is drawn from stored blobs
		err = repo.StoreObjects(batch)
	}
	return content, err == nil
}
