package proposal

import (
	"context"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/proposal/facts"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Supersession links are unsigned, so they only select where an interdiff starts.
// In doubt these functions return nil, and the reviewer reads everything.

// Since compares a with the newest earlier version that the reviewer read or approved.
func (s Set) Since(ctx context.Context, reviewer verify.Principal, a *refs.Artifact) *Interdiff {
	return s.sinceOneOf(ctx, reviewer, a, s.EarlierVersions(a), true)
}

// SinceApproved is Since without the versions that were only read.
func (s Set) SinceApproved(ctx context.Context, reviewer verify.Principal, a *refs.Artifact) *Interdiff {
	return s.sinceOneOf(ctx, reviewer, a, s.EarlierVersions(a), false)
}

// SinceAnyVersion is Since that may also start from a itself.
func (s Set) SinceAnyVersion(ctx context.Context, reviewer verify.Principal, a *refs.Artifact) *Interdiff {
	return s.sinceOneOf(ctx, reviewer, a, append([]artifact.ID{a.ID}, s.EarlierVersions(a)...), true)
}

func (s Set) sinceOneOf(ctx context.Context, reviewer verify.Principal, a *refs.Artifact, versions []artifact.ID, orRead bool) *Interdiff {
	if reviewer == "" {
		return nil
	}
	overruled := false // an approval must not shorten a review after a maintainer has said no
	for _, id := range versions {
		p := s.Get(id)
		signed, unrevoked := s.approvedBy(reviewer, p)
		if p.Damage != nil || p.Applied() || signed && !unrevoked {
			return nil
		}
		rejected := slices.ContainsFunc(p.Notes, func(n refs.Note) bool { return n.Kind.Closes() && s.Policy.ByReviewer(id, n) })
		overruled = overruled || rejected
		onlyRead := !signed || overruled
		if p.Artifact == nil || onlyRead && (!orRead || !facts.Of(s.repo()).WasRead(id, reviewer)) {
			continue
		}
		d := s.Compare(ctx, p.Artifact, a)
		if d.OnlyRead, d.Rejected = onlyRead, rejected; overruled && len(d.Changes)+len(d.LeftOut) == 0 {
			return nil // the same change again, which may be the very one that was turned down
		}
		return d
	}
	return nil
}

// approvedBy reports whether the reviewer signed an approval of p, and whether one of
// those still stands. It may have expired.
func (s Set) approvedBy(reviewer verify.Principal, p Proposal) (signed, unrevoked bool) {
	for _, note := range p.Notes {
		if owner, _ := s.Policy.Owner(note.Key()); note.Kind == refs.Approval && owner == reviewer && s.Policy.ByReviewer(p.ID, note) {
			_, revoked := s.Policy.RevocationOf(note, p.Notes)
			signed, unrevoked = true, unrevoked || !revoked
		}
	}
	return signed, unrevoked
}
