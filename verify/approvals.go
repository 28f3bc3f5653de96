package verify

import (
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/refs"
)

// clockSkew is how far ahead of ours a signer's clock may run.
const clockSkew = 5 * time.Minute

// Question asks whether an artifact may be applied in a checkout at some time.
type Question struct {
	Artifact *refs.Artifact
	Notes    []refs.Note
	History  *refs.History
	Checkout artifact.CheckoutID
	At       time.Time
}

// Standing is the answer to a Question: which approvals count, and what is missing.
type Standing struct {
	Counted   []refs.Note // every approval that counts
	Approvers []Principal // who gave them, each once
	Missing   []string    // each requirement that is not met, in words
	Refusal   error       // nil if the approvals suffice
}

// Approvals decides whether an artifact has the approvals that it needs now.
func (p *Policy) Approvals(q Question) Standing {
	if q.Artifact == nil || q.Artifact.Manifest == nil || q.History == nil {
		return refused("an artifact and its history", fault.New(fault.InvalidInput, "the question needs an artifact and its history").
			Next("read both from a snapshot"))
	}
	// Even an unsigned note can close a proposal.
	if slices.ContainsFunc(q.Notes, func(n refs.Note) bool { return n.Kind == refs.Unknown }) {
		return refusedAsUnknown(q.Artifact.ID)
	}
	return p.evaluate(q, func(approval refs.Note) *fault.Error {
		switch {
		case q.History.Spent(approval.Digest()):
			return fault.New(fault.ApprovalConsumed, "was spent by an apply that did not finish")
		case approval.Policy != p.Digest:
			return fault.New(fault.CapabilityChanged, "was given under another version of the policy")
		case approval.Time.After(q.At.Add(clockSkew)):
			return fault.New(fault.InvalidApproval, "is dated in the future, at %s", stamp(approval.Time))
		case approval.Expires.Sub(approval.Time) > p.ApprovalTTL:
			return fault.New(fault.InvalidApproval, "lasts longer than the policy's approval_ttl of %s", p.ApprovalTTL)
		}
		return nil
	})
}

func refused(missing string, refusal error) Standing {
	return Standing{Missing: []string{missing}, Refusal: refusal}
}

func refusedAsUnknown(id artifact.ID) Standing {
	return refused("a newer neutron", fault.New(fault.UnsupportedRepository, "%s has a note of a kind or version that this neutron cannot read", id.Short()).
		Next("upgrade neutron"))
}

// mayRevoke reports whether a note is about the artifact, and by someone who could
// revoke one of its approvals.
func (p *Policy) mayRevoke(note refs.Note, q Question) bool {
	_, role := p.Owner(note.Key())
	isApprover := slices.ContainsFunc(q.Notes, func(n refs.Note) bool { return n.Kind == refs.Approval && n.Key() == note.Key() })
	return note.Artifact == q.Artifact.ID && (role.Includes(Maintainer) || isApprover)
}

// evaluate is the one place that decides what counts as approval, for apply
// and for history alike. checkMore adds the checks that only apply can make.
func (p *Policy) evaluate(q Question, checkMore func(refs.Note) *fault.Error) Standing {
	var standing Standing
	var flawed []refs.Note
	var flaws []*fault.Error
	for _, note := range q.Notes {
		if note.Kind == refs.Unknown && p.mayRevoke(note, q) {
			return refusedAsUnknown(q.Artifact.ID)
		}
		if note.Kind != refs.Approval {
			continue
		}
		flaw := p.flawOf(note, q)
		if flaw == nil {
			flaw = checkMore(note)
		}
		if flaw != nil {
			flawed, flaws = append(flawed, note), append(flaws, flaw)
			continue
		}
		owner, _ := p.Owner(note.Key())
		standing.Counted = append(standing.Counted, note)
		if !slices.Contains(standing.Approvers, owner) {
			standing.Approvers = append(standing.Approvers, owner)
		}
	}
	if standing.Missing = p.missing(q.Artifact.Paths(), standing.Counted); len(standing.Missing) == 0 {
		return standing
	}

	id := q.Artifact.ID.Short()
	standing.Refusal = fault.New(fault.ApprovalRequired, "%s needs %s", id, strings.Join(standing.Missing, ", and ")).
		Next("review and sign it with 'neutron approve %s'", id)
	// Why the newest approval does not count is more useful than how many are missing.
	for i, note := range flawed {
		owner, _ := p.Owner(note.Key())
		if slices.Contains(standing.Approvers, owner) {
			continue
		}
		refusal := fault.New(flaws[i].Code, "the approval of %s by %s %w", id, p.nameOf(note.Key()), flaws[i]).
			Next("get a new approval with 'neutron approve %s'", id)
		if refusal.Code == fault.RootMismatch {
			refusal = refusal.Next("approve it for this checkout with 'neutron approve %s --here'", id)
		}
		standing.Refusal = refusal
	}
	return standing
}

func (p *Policy) flawOf(approval refs.Note, q Question) *fault.Error {
	owner, role := p.Owner(approval.Key())
	switch {
	case approval.Artifact != q.Artifact.ID:
		return fault.New(fault.ApprovalScopeMismatch, "was signed for the artifact %s", approval.Artifact.Short())
	case approval.Project != p.Project:
		return fault.New(fault.ApprovalScopeMismatch, "was signed for another project")
	case owner == "":
		return fault.New(fault.InvalidApproval, "does not count: that key is not in the policy")
	case !role.Includes(Maintainer):
		return fault.New(fault.CapabilityDenied, "does not count: a %s cannot approve", role)
	case approval.Checkout != q.Checkout:
		return fault.New(fault.RootMismatch, "is for checkout %s, which is not this one, or this one was moved or copied", approval.Checkout.Short())
	case !q.At.Before(approval.Expires):
		return fault.New(fault.ApprovalExpired, "expired at %s", stamp(approval.Expires))
	}
	if revocation, revoked := p.RevocationOf(approval, q.Notes); revoked {
		return fault.New(fault.InvalidApproval, "was revoked by %s", p.nameOf(revocation.Key()))
	}
	return nil
}

// RevocationOf finds the note that revokes an approval. The approver's own
// revocation counts even after they were removed from the policy.
func (p *Policy) RevocationOf(approval refs.Note, notes []refs.Note) (refs.Note, bool) {
	for _, note := range notes {
		if note.Kind != refs.Revocation || !slices.Contains(note.Revokes, approval.Digest()) {
			continue
		}
		if _, role := p.Owner(note.Key()); role.Includes(Maintainer) || note.Key() == approval.Key() {
			return note, true
		}
	}
	return refs.Note{}, false
}

// ClosedBy finds the note that closes a proposal without an apply.
func (p *Policy) ClosedBy(id artifact.ID, notes []refs.Note) (refs.Note, bool) {
	for _, note := range notes {
		if note.Artifact != id || note.Project != p.Project || !note.Kind.Closes() {
			continue
		}
		if note.Key() == "" || p.ByReviewer(id, note) {
			return note, true
		}
	}
	return refs.Note{}, false
}

// ByReviewer reports whether a maintainer signed the note, for this artifact.
func (p *Policy) ByReviewer(id artifact.ID, note refs.Note) bool {
	_, role := p.Owner(note.Key())
	return note.Artifact == id && note.Project == p.Project && role.Includes(Maintainer)
}

// Dropped reports whether a maintainer has dropped an artifact's content.
func (p *Policy) Dropped(id artifact.ID, notes []refs.Note) bool {
	_, dropped := p.ClosedBy(id, slices.DeleteFunc(slices.Clone(notes), func(n refs.Note) bool { return n.Kind != refs.Drop }))
	return dropped
}

// CheckOpen refuses a proposal that a note has closed.
func (p *Policy) CheckOpen(id artifact.ID, notes []refs.Note) error {
	if _, err := record.Digest[artifact.ID](string(id)); err != nil {
		return fault.New(fault.InvalidInput, "%q is not a whole id", id).Next("resolve the prefix first")
	}
	note, closed := p.ClosedBy(id, notes)
	if !closed {
		return nil
	}
	how := map[refs.Kind]string{
		refs.Rejection:    "rejected by " + p.nameOf(note.Key()),
		refs.Withdrawal:   "withdrawn",
		refs.Supersession: "superseded by " + note.Successor.Short(),
		refs.Tombstone:    "dropped",
		refs.Drop:         "dropped by " + p.nameOf(note.Key()),
	}[note.Kind]
	refusal := fault.New(fault.Cancelled, "%s was %s", id.Short(), how)
	if note.Kind == refs.Supersession {
		return refusal.Next("continue with that one: see 'neutron status %s'", note.Successor.Short())
	}
	return refusal.Next("see why with 'neutron status %s'; to go ahead, propose the change again", id.Short())
}

func (p *Policy) nameOf(key refs.Fingerprint) string {
	if owner, _ := p.Owner(key); owner != "" {
		return safetext.Line(string(owner))
	}
	return "key " + string(key)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
