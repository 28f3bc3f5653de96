package verify_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

const adminsApproveDeploy = "[[rule]]\npaths = ['deploy/**']\nfrom = ['admin@example.com']\n"

// recordBy files a receipt for a change that one key both approves and applies.
func (p *project) recordBy(key testrepo.Key, head artifact.ObjectID, before, after files) {
	a := p.propose(before, after)
	p.record(a, head, key, p.approve(a, key))
}

// attestAs attests base..head, with any change in place of their net change.
func (p *project) attestAs(base, head artifact.ObjectID, before, after files) {
	m := p.propose(before, after).Manifest
	m.Bind, m.State, m.Base, m.Head = artifact.BindCommits, "", base, head
	a := refs.Unstored(m)
	p.record(a, head, testrepo.Maintainer, p.approve(a, testrepo.Maintainer))
}

// In each history one commit must fail by its own verdict, whatever the landing check says.
func TestCommitsThatMustFail(t *testing.T) {
	t.Parallel()
	const admin, maintainer, stranger = testrepo.Admin, testrepo.Maintainer, testrepo.Stranger
	on, off := withAuth("on"), withAuth("off")
	at := func(path artifact.Path, f files) files { return files{path: f["auth"]} }
	type history struct{ base, head, bad artifact.ObjectID } // bad is head if empty

	for name, test := range map[string]struct {
		reason string
		build  func(p *project, start artifact.ObjectID) history
	}{
		"it is older than its receipt": {"was applied only after this commit", func(p *project, start artifact.ObjectID) history {
			early := p.commit(start, off)
			return history{start, p.land(p.land(early, off, on), on, off), early}
		}},
		"it follows a rename that has no valid receipt": {"who is not a developer", func(p *project, start artifact.ObjectID) history {
			p.recordBy(maintainer, start, on, off)
			p.recordBy(stranger, start, on, at("moved", on))
			base := p.commit(start, at("moved", on))
			return history{base: base, head: p.commit(base, at("moved", off))}
		}},
		"its rename takes an edit to a stricter path": {"needs less approval", func(p *project, start artifact.ObjectID) history {
			p.recordBy(admin, start, on, at("deploy/auth", on))
			base := p.land(start, on, off)
			return history{base: base, head: p.commit(base, at("deploy/auth", off))}
		}},
		"its attested run follows a rename to a stricter path": {"no receipt covers", func(p *project, start artifact.ObjectID) history {
			p.attest(start, p.commit(start, off), maintainer)
			p.recordBy(admin, start, on, at("deploy/auth", on))
			base := p.commit(start, at("deploy/auth", on))
			return history{base: base, head: p.commit(p.commit(base, at("deploy/auth", withAuth("draft"))), at("deploy/auth", off))}
		}},
		"its rename overwrites a file": {"no receipt covers", func(p *project, start artifact.ObjectID) history {
			p.recordBy(maintainer, start, on, at("moved", on))
			base := p.commit(start, off.with(files{"moved": "other\n"}))
			return history{base: base, head: p.commit(base, at("moved", off))}
		}},
		"its run lacks a part of the attested change": {"no receipt covers", func(p *project, start artifact.ObjectID) history {
			head := p.commit(p.commit(start, withAuth("draft")), off)
			p.attestAs(start, head, on, off.with(files{"b": "b\n"}))
			return history{base: start, head: head}
		}},
		"the merge that was attested has a conflict": {"no receipt covers", func(p *project, start artifact.ObjectID) history {
			base, head := p.land(start, on, off), p.commit(start, files{"b": "b\n"})
			p.attestAs(base, head, off, off.with(files{"b": "b\n"}))
			return history{base: base, head: head}
		}},
		"its approver came from a copy of a policy change that the base has reverted": {"who is not a developer", func(p *project, start artifact.ObjectID) history {
			without, with := on.with(files{verify.PolicyPath: p.text}), on.with(files{verify.PolicyPath: withGuest})
			p.recordBy(admin, start, without, with)
			added := p.commit(start, with)
			p.recordBy(admin, added, with, without)
			base, copied := p.commit(added, without), p.commit(start, with)
			p.recordBy(stranger, copied, on, off)
			bad := p.commit(copied, with.with(off))
			return history{base, p.commit(bad, off), bad}
		}},
		"it removes a submodule": {"no attestation covers this submodule", func(p *project, start artifact.ObjectID) history {
			repo := p.store.Git()
			parent, err := repo.ReadCommit(start)
			p.Check(err)
			batch := repo.NewBatch()
			tree, err := batch.EditTree(parent.Tree, map[string]git.Entry{"lib": {Mode: artifact.Submodule, ID: unknownCommit}})
			p.Check(err)
			base, err := batch.Commit(tree, "add a submodule", p.tick(), start)
			p.Check(err)
			p.Check(repo.StoreObjects(batch))
			return history{base: base, head: p.commit(base, on)}
		}},

		// A stranger's receipt must not make a spent one look unspent.
		"a stranger says that the base is older than the receipt": {"already used", func(p *project, start artifact.ObjectID) history {
			early := p.clock
			p.clock = early.Add(time.Hour)
			p.recordBy(maintainer, unknownCommit, on, off)
			base := p.land(p.commit(start, off), off, on)
			p.clock = early
			p.recordBy(stranger, base, on, withAuth("other"))
			return history{base: base, head: p.commit(base, off)}
		}},
		"a stranger says that the base used an earlier receipt": {"already used", func(p *project, start artifact.ObjectID) history {
			p.recordBy(stranger, start, on, off)
			p.recordBy(maintainer, start, off, on)
			base := p.land(p.land(start, on, off), off, on)
			return history{base: base, head: p.commit(base, off)}
		}},
		"a stranger says that the change was reverted between two approvals": {"already used", func(p *project, start artifact.ObjectID) history {
			p.recordBy(maintainer, start, on, off)
			p.recordBy(stranger, start, off, on)
			base := p.land(p.land(start, on, off), off, on)
			return history{base: base, head: p.commit(base, off)}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newHastyProject(t, adminsApproveDeploy)
			h := test.build(p, p.commit("", on))
			if h.bad == "" {
				h.bad = h.head
			}
			report, err := verify.Range(t.Context(), p.store, h.base, h.head)
			if !fault.Is(err, fault.UnverifiedChange) ||
				!slices.ContainsFunc(report.Commits, func(c verify.CommitReport) bool { return c.Commit == h.bad && commitFails(c, test.reason) }) {
				t.Errorf("want %s to fail with %q, got %v, %+v", h.bad, test.reason, err, report)
			}
		})
	}
}

func TestALaterLandingCannotUseASpentReceipt(t *testing.T) {
	t.Parallel()
	on, off := withAuth("on"), withAuth("off")
	for name, spend := range map[string]func(p *project, start artifact.ObjectID) (undone artifact.ObjectID){
		"a landing used it, though no commit did": func(p *project, start artifact.ObjectID) artifact.ObjectID {
			side := p.commit(p.commit(start, withAuth("draft")), off)
			return p.land(p.merge(start, side), off, on)
		},
		"an attestation included it": func(p *project, start artifact.ObjectID) artifact.ObjectID {
			more := files{"auth": off["auth"] + "more\n"}
			attested := p.commit(start, more)
			p.attest(start, attested, testrepo.Maintainer)
			return p.land(attested, more, on)
		},
	} {
		p := newHastyProject(t, "")
		start := p.commit("", on)
		p.recordBy(testrepo.Maintainer, start, on, off)
		report, err := verify.Range(t.Context(), p.store, "", p.commit(spend(p, start), off))
		if !fault.Is(err, fault.UnverifiedChange) || !landingFails(report, "already used") {
			t.Errorf("%s: got %v, %+v", name, err, report.Landing)
		}
	}
}

func TestABranchCannotForkWhereOnlyASpentReceiptExplainsTheTree(t *testing.T) {
	t.Parallel()
	p := newHastyProject(t, "")
	_, _, undone := landAndUndo(p)
	middle := p.commit(undone, withAuth("off"))
	main := p.commit(middle, withAuth("other"))
	p.attest(undone, main, testrepo.Maintainer)
	err := pushOf(verify.Update{New: middle, Main: main, Permanent: true})(p.store)
	wantFault(t, err, fault.UnverifiedChange, "in a state that nobody approved")
}

func TestAnInvalidReceiptDoesNotCountBecauseTheMainBranchUsedIt(t *testing.T) {
	t.Parallel()
	for key, valid := range map[testrepo.Key]bool{testrepo.Maintainer: true, testrepo.Stranger: false} {
		p := newHastyProject(t, "")
		start := p.commit("", withAuth("on"))
		p.recordBy(key, start, withAuth("on"), withAuth("off"))
		main := p.commit(start, withAuth("off"))
		err := pushOf(verify.Update{Old: start, New: main, Main: main, Permanent: true})(p.store)
		if valid {
			p.Check(err)
		} else {
			wantFault(t, err, fault.UnverifiedChange, "did not verify")
		}
	}
}

func TestAShallowCloneCannotShowThatAReceiptIsUnspent(t *testing.T) {
	t.Parallel()
	p := newHastyProject(t, "")
	p.recordBy(testrepo.Maintainer, unknownCommit, withAuth("on"), withAuth("off"))
	base := p.commit(p.commit(p.commit("", withAuth("on")), withAuth("off")), withAuth("on"))
	head := p.commit(base, withAuth("off"))
	p.Check(os.WriteFile(p.Path(".git/shallow"), []byte(base+"\n"), 0o666))
	wantFault(t, rangeOf(base, head)(p.Store()), fault.HistoryIncomplete, "older commits may have used the receipts")
}
