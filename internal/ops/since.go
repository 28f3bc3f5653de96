package ops

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/proposal/diff"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/signing"
	"github.com/neutron/neutron/internal/ui/render"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Since is how a proposal differs from the earlier version that the caller approved.
type Since struct {
	ID      artifact.ID     `json:"id"` // of that version
	Same    bool            `json:"same"`
	Moved   []artifact.Path `json:"moved,omitempty"`           // the same change, in a file that has moved on
	Differs []artifact.Path `json:"differs,omitempty"`         // Changes goes from the approved result to the new one
	Anew    []artifact.Path `json:"anew,omitempty"`            // new or not comparable; Changes has the whole change
	LeftOut []artifact.Path `json:"left_out,omitempty"`        // no longer changed
	Unsure  []artifact.Path `json:"context_differs,omitempty"` // the approved lines may have landed elsewhere
	Message bool            `json:"message_differs,omitempty"`
	Footing bool            `json:"predecessor_differs,omitempty"`

	Changes []artifact.Change `json:"-"`
	Diff    string            `json:"diff,omitempty"` // for the client to fill in

	Context     []artifact.Change `json:"-"`                      // from the old start of each unsure file to the new
	ContextDiff string            `json:"context_diff,omitempty"` // for the client to fill in
}

// Lead returns what to draw ahead of the proposal, or nil if d is.
func (d *Since) Lead() *render.Lead {
	if d == nil {
		return nil
	}
	return &render.Lead{Text: strings.Join(d.Lines(), "\n"), Changes: d.Changes, Context: d.Context}
}

func (d *Since) differs() bool { return len(d.Changes)+len(d.LeftOut) > 0 || d.Message || d.Footing }

// Lines says it in words.
func (d *Since) Lines() []string {
	version := d.ID.Short() + ", which you approved"
	switch {
	case d.Same && len(d.Moved) > 0:
		return []string{fmt.Sprintf("Nothing differs from %s; only the lines around it have moved on, in %s.", version, safetext.List(d.Moved))}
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
		lines = append(lines, "  its message is another")
	}
	if d.Footing {
		lines = append(lines, "  it does not build on the same change in the same place")
	}
	return lines
}

// sinceApproved compares a with the newest earlier version that the caller
// approved. The chain is anyone's word, and only chooses what to compare with.
// In doubt it returns nil, and the reviewer reads everything.
func sinceApproved(ctx context.Context, s *dispatch.Session, a *refs.Artifact) *Since {
	if a.Supersedes == "" {
		return nil
	}
	reviewer := keyOwner(ctx, s)
	if reviewer == "" {
		return nil
	}
	for id := range earlier(s, a) {
		v := versionOf(s, id)
		// What was applied is no model for a second time, nor is what was turned down.
		if v.damage != nil || v.applied || slices.ContainsFunc(v.notes, func(n refs.Note) bool { return n.Kind.Closes() && s.Policy.ByReviewer(id, n) }) {
			return nil
		}
		signed, stands := false, false
		for _, note := range v.notes {
			if owner, _ := s.Policy.Owner(note.Key()); note.Kind == refs.Approval && owner == reviewer && s.Policy.ByReviewer(id, note) {
				_, revoked := s.Policy.RevocationOf(note, v.notes)
				signed, stands = true, stands || !revoked
			}
		}
		if stands && v.artifact != nil {
			return compareVersions(ctx, s, v.artifact, a)
		} else if signed {
			return nil
		}
	}
	return nil
}

// keyOwner returns whose key the caller would sign with, or "".
func keyOwner(ctx context.Context, s *dispatch.Session) verify.Principal {
	if s.Signer != nil {
		return s.Principal
	} else if s.Run != nil || s.Name != "" {
		return ""
	}
	key, err := signing.Find(ctx, s.Repo, s.Policy.Lists)
	if err != nil {
		return ""
	}
	owner, _ := s.Policy.Owner(refs.FingerprintOf(key.Public))
	return owner
}

func compareVersions(ctx context.Context, s *dispatch.Session, approved, a *refs.Artifact) *Since {
	d := &Since{ID: approved.ID, Message: approved.Message != a.Message, Footing: !sameFooting(ctx, s, approved, a)}
	d.LeftOut = pathsLost(approved, a.Manifest)
	for _, now := range a.Changes {
		then, found := approved.Change(now.Path)
		if then == now {
			continue
		}
		var expected artifact.Content
		if found {
			expected, found = carried(ctx, s, then, now)
		}
		placed := found && landsAlike(s, then, now, expected)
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

// sameFooting reports whether two versions build on the same change.
func sameFooting(ctx context.Context, s *dispatch.Session, approved, a *refs.Artifact) bool {
	if approved.Predecessor == a.Predecessor {
		return true
	} else if approved.Predecessor == "" || a.Predecessor == "" {
		return false
	}
	then, now := versionOf(s, approved.Predecessor).artifact, versionOf(s, a.Predecessor).artifact
	return then != nil && now != nil && slices.EqualFunc(then.Changes, now.Changes, func(then, now artifact.Change) bool {
		expected, ok := carried(ctx, s, then, now)
		return ok && then.Path == now.Path && expected == now.After && landsAlike(s, then, now, expected)
	})
}

// landsAlike checks the merge in carried, which is refresh's own and so shares
// its mistakes.
func landsAlike(s *dispatch.Session, then, now artifact.Change, expected artifact.Content) bool {
	now.After = expected
	return diff.SamePlace(s.Store, then, now)
}

// carried returns what the approved change makes of the file that the new one
// starts from. Comparing results, and not lists of added and removed lines,
// is what tells one place in a file from another.
func carried(ctx context.Context, s *dispatch.Session, then, now artifact.Change) (artifact.Content, bool) {
	if then == now {
		return now.After, true
	}
	if s.Store.CopyContent(io.Discard, then.Before) != nil || s.Store.CopyContent(io.Discard, then.After) != nil {
		return artifact.Content{}, false
	}
	merged, err := s.Repo.MergeFile(ctx, git.EntryOf(then.Before), git.EntryOf(now.Before), git.EntryOf(then.After))
	if err != nil {
		return artifact.Content{}, false
	}
	if merged.Data == nil {
		content, err := s.Repo.ContentOf(merged.Entry)
		return content, err == nil
	}
	batch := s.Repo.NewBatch()
	content, err := batch.Stream(merged.Mode, int64(len(merged.Data)), git.FromBytes(merged.Data))
	if err == nil && content.Digest != now.After.Digest { // a diff is drawn from stored blobs
		err = s.Repo.StoreObjects(batch)
	}
	return content, err == nil
}
