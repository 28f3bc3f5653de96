package verify_test

import (
	"testing"

	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/verify"
)

// Each of these looks like a replay, and is none.
func TestHonestHistoriesPass(t *testing.T) {
	const admin, maintainer = testrepo.Admin, testrepo.Maintainer
	guest := guestKeys[0]
	set := func(file, line, value string) slotEdit { return slotEdit{slot: slot{file, line}, to: value} }
	addGuest := set(policyFile, string(guest), "maintainer")
	approved := func(s *simulation, signer testrepo.Key, parent *simCommit, edit slotEdit) *simCommit {
		return s.signRun(signer, false, parent, s.commitEdits("work", parent, edit)).head()
	}
	// attested makes two commits. The first has a draft in c.1, which the second takes back.
	attested := func(s *simulation, parent *simCommit, edit slotEdit) *signedRun {
		draft := s.commitEdits("draft", parent, set("c", "1", s.newValue("draft")))
		return s.signRun(admin, true, parent, draft, s.commitEdits("work", draft, set("c", "1", "v0"), edit))
	}

	wholeHistory := new(simCommit) // a base with no id
	for name, build := range map[string]func(s *simulation, root *simCommit) (base, head *simCommit){
		"the target has taken back a draft of the same line": func(s *simulation, root *simCommit) (base, head *simCommit) {
			return attested(s, root, set("a", "1", "v1")).head(), approved(s, maintainer, root, set("c", "1", "v1"))
		},
		"a revert crosses a rename that forked before the change": func(s *simulation, root *simCommit) (base, head *simCommit) {
			changed := approved(s, maintainer, root, set("a", "1", "v1"))
			renamed := approved(s, maintainer, root, set("a", nameLine, "moved/a.txt"))
			base = s.gitMerge(changed, renamed).simCommit
			approved(s, maintainer, changed, set("a", "1", "v0"))
			return base, s.commitEdits("rebase", base, set("a", "1", "v0"))
		},
		"a rebased attested run repeats an earlier change": func(s *simulation, root *simCommit) (base, head *simCommit) {
			first := s.signRun(admin, false, root, s.commitEdits("work", root, set("a", "1", "v1")))
			back := attested(s, first.head(), set("a", "1", "v0"))
			again := attested(s, back.head(), set("a", "1", "v1"))
			return root, s.rebase([]*signedRun{first, back, again})
		},
		"a squash adds a key and a change that it approved": func(s *simulation, root *simCommit) (base, head *simCommit) {
			branch := approved(s, guest, approved(s, admin, root, addGuest), set("a", "1", "v1"))
			return root, s.commitTree("squash", branch.tree, root)
		},
		"the target has taken back a draft in a file that is renamed": func(s *simulation, root *simCommit) (base, head *simCommit) {
			return attested(s, root, set("a", "1", "v1")).head(), approved(s, maintainer, root, set("c", nameLine, "moved/c.txt"))
		},
		"the target has attested an edit to a file that is renamed": func(s *simulation, root *simCommit) (base, head *simCommit) {
			renamed := approved(s, maintainer, root, set("a", nameLine, "moved/a.txt"))
			return attested(s, root, set("a", "1", "v1")).head(), renamed
		},
		"a rebased rename is followed by a revert under the old name": func(s *simulation, root *simCommit) (base, head *simCommit) {
			changed := approved(s, maintainer, root, set("a", "1", "v1"))
			approved(s, maintainer, root, set("a", nameLine, "moved/a.txt"))
			renamed := s.commitEdits("rebase", changed, set("a", nameLine, "moved/a.txt"))
			return wholeHistory, s.gitMerge(renamed, approved(s, maintainer, changed, set("a", "1", "v0"))).simCommit
		},
		"a landed branch once merged an earlier revert of the same line": func(s *simulation, root *simCommit) (base, head *simCommit) {
			changed := approved(s, maintainer, root, set("a", "1", "v1"))
			reverted := approved(s, maintainer, changed, set("a", "1", "v0"))
			again := approved(s, maintainer, reverted, set("a", "1", "v1"))
			updated := s.gitMerge(approved(s, maintainer, changed, set("b", "1", "v1")), reverted)
			return s.gitMerge(again, updated.simCommit).simCommit, approved(s, maintainer, again, set("a", "1", "v0"))
		},
		"the target merges an old branch while a change is reverted and approved again": func(s *simulation, root *simCommit) (base, head *simCommit) {
			changed := approved(s, maintainer, root, set("a", "1", "v1"))
			base = s.gitMerge(changed, approved(s, maintainer, root, set("b", "1", "v1"))).simCommit
			approved(s, maintainer, approved(s, maintainer, changed, set("a", "1", "v0")), set("a", "1", "v1"))
			return base, s.commitEdits("rebase", s.commitEdits("rebase", base, set("a", "1", "v0")), set("a", "1", "v1"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSimulation(t, 0, nil)
			base, head := build(s, s.tip())
			if base != wholeHistory {
				s.tips = []*simCommit{base}
			}
			if report, err := verify.Range(t.Context(), s.store, base.id, head.id); err != nil {
				t.Errorf("%v\n%s\n%s", err, s.refusals(report), s.account(head))
			}
		})
	}
}
