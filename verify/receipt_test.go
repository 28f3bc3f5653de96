package verify_test

import (
	"cmp"
	"fmt"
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

// wantFailure checks that a range fails, and that some failure gives the reason. With an
// empty reason, it checks that the range passes.
func (p *project) wantFailure(base, head artifact.ObjectID, reason string) *verify.Report {
	p.T.Helper()
	report, err := verify.Range(p.T.Context(), p.store, base, head)
	if reason == "" && err != nil || reason != "" && (!fault.Is(err, fault.UnverifiedChange) || !strings.Contains(fmt.Sprint(report.Commits), reason)) {
		p.T.Fatalf("want the failure %q, got %v, %+v", reason, err, report)
	}
	return report
}

// addNote signs a note on an artifact, and stores it.
func (p *project) addNote(a *refs.Artifact, note refs.Note, signer refs.Signer) {
	note.Artifact, note.Project = cmp.Or(note.Artifact, a.ID), cmp.Or(note.Project, a.Project)
	note.Time, note.Author = p.tick(), "Test <test@example.com>"
	note, err := note.Sign(p.T.Context(), signer)
	p.Check(err)
	p.Check(refs.KeeperOf(p.store.Git()).AddNote(a, note))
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
			p := newProject(t, testrepo.Policy(""))
			p.writeHastily()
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
		p := newProject(t, testrepo.Policy(""))
		p.writeHastily()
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
		p := newProject(t, testrepo.Policy(""))
		p.writeHastily()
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
			p := newProject(t, testrepo.Policy(""))
			p.writeHastily()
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
			if !slices.ContainsFunc(report.Landing.Paths, func(l verify.LandedPath) bool { return strings.Contains(l.Failure, test.landing) }) {
				t.Errorf("want the landing to fail with %q, got %+v", test.landing, report.Landing)
			}
		})
	}
}
