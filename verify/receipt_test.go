package verify_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

const otherProject = "fedcba9876543210fedcba9876543210"

// newHastyProject returns a project under testrepo.Policy(extra) that writes hastily.
func newHastyProject(t *testing.T, extra string) *project {
	p := newProject(t, testrepo.Policy(extra))
	p.writeHastily()
	return p
}

// wantFailure checks that a commit of the range fails for the reason, and that the landing
// check fails too, since each could hide a fault in the other. With an empty reason, it
// checks that the range passes.
func (p *project) wantFailure(base, head artifact.ObjectID, reason string) *verify.Report {
	p.T.Helper()
	report, err := verify.Range(p.T.Context(), p.store, base, head)
	if reason == "" {
		p.Check(err)
	} else if !fault.Is(err, fault.UnverifiedChange) || !landingFails(report, "") ||
		!slices.ContainsFunc(report.Commits, func(c verify.CommitReport) bool { return commitFails(c, reason) }) {
		p.T.Fatalf("want the failure %q, got %v, %+v, %+v", reason, err, report, report.Landing)
	}
	return report
}

// commitFails ignores the failures that the landing check adds to a commit.
func commitFails(c verify.CommitReport, reason string) bool {
	return slices.ContainsFunc(c.Failures, func(f verify.Failure) bool {
		return strings.Contains(f.Reason, reason) && !strings.HasSuffix(f.Reason, "(in the tree that would land)")
	})
}

func landingFails(report *verify.Report, reason string) bool {
	return slices.ContainsFunc(report.Landing.Paths, func(l verify.LandedPath) bool { return l.Failure != "" && strings.Contains(l.Failure, reason) })
}

// signNote fills in what the note leaves empty from the artifact, and signs it.
func (p *project) signNote(a *refs.Artifact, note refs.Note, signer refs.Signer) refs.Note {
	note.Artifact, note.Project = cmp.Or(note.Artifact, a.ID), cmp.Or(note.Project, a.Project)
	note.Time, note.Author = p.tick(), "Test <test@example.com>"
	note, err := note.Sign(p.T.Context(), signer)
	p.Check(err)
	return note
}

func (p *project) addNote(a *refs.Artifact, note refs.Note, signer refs.Signer) {
	p.Check(refs.KeeperOf(p.store.Git()).AddNote(a, p.signNote(a, note, signer)))
}

func TestForgedReceiptsDoNotCount(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		attestation bool
		signer      testrepo.Key
		forge       func(*refs.Receipt)
		reason      string
	}{
		"an apply by a developer":        {false, testrepo.Developer, nil, ""},
		"an attestation by a maintainer": {true, testrepo.Maintainer, nil, ""},
		"an attestation by a developer":  {true, testrepo.Developer, nil, "who is not a maintainer"},
		"for another project":            {false, testrepo.Developer, func(r *refs.Receipt) { r.Project = otherProject }, "is for another project"},
		"an attestation that claims to be an apply, so that a developer may sign it": {true, testrepo.Developer, func(r *refs.Receipt) {
			r.Attested, r.Before, r.After = false, artifact.Sum(nil), artifact.Sum(nil)
		}, "is of the wrong kind"},
		"an apply that claims to be an attestation": {false, testrepo.Maintainer, func(r *refs.Receipt) {
			r.Attested, r.Before, r.After = true, "", ""
		}, "is of the wrong kind"},
		"an undo of a change that was never committed": {false, testrepo.Developer, func(r *refs.Receipt) {
			r.Voids = artifact.ID(artifact.Sum(nil))
		}, "undid a change that was never committed"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newHastyProject(t, "")
			base := p.commit("", withAuth("on"))
			head, a := p.commit(base, withAuth("off")), p.propose(withAuth("on"), withAuth("off"))
			if test.attestation {
				a.Bind, a.State, a.Base, a.Head = artifact.BindCommits, "", base, head
				a = refs.Unstored(a.Manifest)
			}
			p.recordForged(a, base, test.signer, p.approve(a, testrepo.Maintainer), test.forge)
			p.wantFailure(base, head, test.reason)
		})
	}
}

func TestAnArtifactOfAnotherProjectDoesNotCount(t *testing.T) {
	t.Parallel()
	p := newProject(t, testrepo.Policy(""))
	base, a := p.commit("", withAuth("on")), p.propose(withAuth("on"), withAuth("off"))
	a.Project = otherProject
	a = refs.Unstored(a.Manifest)
	a.Project = testrepo.Project // for the approval and the receipt
	approval := p.approve(a, testrepo.Maintainer)
	a.Project = otherProject
	p.recordForged(a, base, testrepo.Developer, approval, func(r *refs.Receipt) { r.Project = testrepo.Project })
	p.wantFailure(base, p.commit(base, withAuth("off")), "is for another project")
}

func TestOnlyADeveloperCanVoidAReceipt(t *testing.T) {
	t.Parallel()
	for signer, reason := range map[testrepo.Key]string{testrepo.Stranger: "", testrepo.Developer: "was undone before it was committed"} {
		p := newHastyProject(t, "")
		base := p.commit("", withAuth("on"))
		a, undo := p.propose(withAuth("on"), withAuth("off")), p.propose(withAuth("off"), withAuth("on"))
		p.record(a, base, testrepo.Developer, p.approve(a, testrepo.Maintainer))
		p.recordForged(undo, base, signer, p.approve(undo, signer), func(r *refs.Receipt) { r.Voids = a.ID })
		p.wantFailure(base, p.commit(base, withAuth("off")), reason)
	}
}

func TestOnlyAMaintainerCanRevokeOrReject(t *testing.T) {
	t.Parallel()
	for kind, reason := range map[refs.Kind]string{refs.Revocation: "was revoked by admin", refs.Rejection: "was rejected by admin"} {
		p := newHastyProject(t, "")
		base, a := p.commit("", withAuth("on")), p.propose(withAuth("on"), withAuth("off"))
		head, approval := p.commit(base, withAuth("off")), p.approve(a, testrepo.Maintainer)
		p.record(a, base, testrepo.Developer, approval)
		note := refs.Note{Kind: kind}
		if kind == refs.Revocation {
			note.Revokes = []artifact.Digest{approval.Digest()}
		}
		p.addNote(a, note, testrepo.Stranger)
		p.addNote(a, note, testrepo.Developer)
		p.wantFailure(base, head, "")
		p.addNote(a, note, testrepo.Admin)
		p.wantFailure(base, head, reason)
	}
}

// A manifest with the right object id and the wrong digest is what a SHA-1 collision would
// look like. The verdict on the commit and the landing check must each notice it.
func TestABlobMustHaveTheDigestThatWasApproved(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		forgeBefore, carried, attested bool
		landing                        string
	}{
		"exact":                  {landing: "does not match the digest that was approved"},
		"attested":               {attested: true, landing: "does not match the digest that was approved"},
		"carried":                {carried: true, landing: "does not match its digest"},
		"carried, the other end": {carried: true, forgeBefore: true, landing: "does not match its digest"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newHastyProject(t, "")
			committed := withAuth
			if test.carried {
				committed = func(value string) files { return files{"auth": withAuth(value)["auth"] + "more\n"} }
			}
			base := p.commit("", committed("on"))
			head, m := p.commit(base, committed("off")), p.propose(withAuth("on"), withAuth("off")).Manifest
			forged := &m.Changes[0].After
			if test.forgeBefore {
				forged = &m.Changes[0].Before
			}
			forged.Digest = artifact.Sum([]byte("other content"))
			if test.attested {
				m.Bind, m.State, m.Base, m.Head = artifact.BindCommits, "", base, head
			}
			a := refs.Unstored(m)
			p.record(a, base, testrepo.Maintainer, p.approve(a, testrepo.Maintainer))

			report := p.wantFailure(base, head, "the content differs from what "+a.ID.Short()+" approved")
			if !landingFails(report, test.landing) {
				t.Errorf("want the landing to fail with %q, got %+v", test.landing, report.Landing)
			}
		})
	}
}

func TestASpentApprovalDoesNotCount(t *testing.T) {
	t.Parallel()
	p := newHastyProject(t, "")
	a := p.propose(withAuth("on"), withAuth("off"))
	approval := p.approve(a, testrepo.Maintainer)
	history := &refs.History{Claims: []refs.Claim{{Transaction: refs.NewTransactionID(), Approvals: []artifact.Digest{approval.Digest()}}}}
	standing := p.policy.Approvals(verify.Question{Artifact: a, Notes: []refs.Note{approval}, History: history, Checkout: someCheckout, At: p.clock})
	wantFault(t, standing.Refusal, fault.ApprovalConsumed, "was spent")
}

func TestApproversCanRevokeAfterTheyLeaveThePolicy(t *testing.T) {
	t.Parallel()
	p := newHastyProject(t, "")
	a := p.propose(withAuth("on"), withAuth("off"))
	approval := p.approve(a, testrepo.Stranger)
	revocation := p.signNote(a, refs.Note{Kind: refs.Revocation, Revokes: []artifact.Digest{approval.Digest()}}, testrepo.Stranger)
	if _, revoked := p.policy.RevocationOf(approval, []refs.Note{approval, revocation}); !revoked {
		t.Error("the approval was not revoked")
	}
}

func TestANoteCountsOnlyForItsArtifactAndProject(t *testing.T) {
	t.Parallel()
	p := newHastyProject(t, "")
	a := p.propose(withAuth("on"), withAuth("off"))
	for _, test := range []struct {
		note   refs.Note
		counts bool
	}{
		{refs.Note{}, true},
		{refs.Note{Artifact: artifact.ID(artifact.Sum(nil))}, false},
		{refs.Note{Project: otherProject}, false},
	} {
		note := test.note
		note.Kind = refs.Withdrawal
		if _, closed := p.policy.ClosedBy(a.ID, []refs.Note{p.signNote(a, note, nil)}); closed != test.counts {
			t.Errorf("ClosedBy is %t for %+v", closed, note)
		}
		note.Kind = refs.Rejection
		if by := p.policy.ByReviewer(a.ID, p.signNote(a, note, testrepo.Maintainer)); by != test.counts {
			t.Errorf("ByReviewer is %t for %+v", by, note)
		}
	}
}
