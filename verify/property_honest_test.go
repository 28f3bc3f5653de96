package verify_test

import (
	"maps"
	"slices"

	"github.com/neutron/neutron/internal/dev/testrepo"
)

// This half of the property test's generator plays the maintainers.

// honestTurn has a branch approved, offers it in two forms, and mostly lands one.
// Otherwise its receipts stay unspent, for the pusher to find.
func (s *simulation) honestTurn() {
	fork := s.tip()
	if s.chance(55) {
		fork = oneOf(s, s.tips[max(len(s.tips)-4, 0):])
	}
	branch := []*signedRun{s.approveWork(fork)}
	for len(branch) < 3 && s.chance(30) {
		branch = append(branch, s.approveWork(branch[len(branch)-1].head()))
	}
	var accepted *simCommit
	var mustPassWhole bool
	for range 2 {
		head, runs := s.rewrite(branch)
		if head == nil {
			continue
		}
		var work []*signedChange
		for _, run := range runs {
			work = append(work, run.signedChange)
		}
		expected, mustPass := s.model.expects(work)
		landing := s.landing(head)
		mustPass = mustPass && len(landing.conflicts) == 0 && maps.Equal(expected, landing.values) &&
			!slices.ContainsFunc(runs, s.mayHaveLanded) && !slices.ContainsFunc(runs, func(run *signedRun) bool { return run.followsRenameMissingFrom(expected) })
		// A squash that adds a key and removes it again shows no policy that lists it.
		if len(head.parents) == 1 && head.parents[0] == s.tip() {
			mustPass = mustPass && !slices.ContainsFunc(runs, func(run *signedRun) bool {
				return !s.tip().values.lists(run.signer) && !head.values.lists(run.signer)
			})
		}
		if !s.checkRange(head, mustPass) {
			continue
		}
		accepted, mustPassWhole = landing.simCommit, mustPass
		if accepted == head && head.parents[0] != s.tip() && (s.chance(50) || removesKey(work)) { // as with --no-ff
			accepted = s.commitTree("merge", head.tree, s.tip(), head)
		}
	}
	if accepted == nil {
		return
	}
	if mustPassWhole {
		s.checkHonestWhole(accepted)
	}
	if s.chance(85) {
		s.land(accepted)
	}
}

// removesKey marks work that must not be fast-forwarded after it has merged the
// target. A whole history would show the target's commits landing after the removal.
func removesKey(work []*signedChange) bool {
	return slices.ContainsFunc(work, func(c *signedChange) bool {
		return slices.ContainsFunc(c.edits, func(e slotEdit) bool { return e.file == policyFile && e.to == absent })
	})
}

// mayHaveLanded reports whether a commit that the target gained since a run's
// base makes one of the run's edits. Verify cannot tell whose receipt that commit
// used, and in doubt it counts a receipt as spent.
func (s *simulation) mayHaveLanded(run *signedRun) bool {
	return slices.ContainsFunc(s.commits[1:], func(c *simCommit) bool {
		return s.tip().contains(c) && !run.base.contains(c) && slices.ContainsFunc(run.edits, func(e slotEdit) bool {
			return c.values[e.slot] == e.to && !slices.ContainsFunc(c.parents, func(p *simCommit) bool { return p.values[e.slot] == e.to })
		})
	})
}

// followsRenameMissingFrom reports whether a run edits a file under a new name
// that a tree has not given it. A change moves along a rename, and never back.
func (r *signedRun) followsRenameMissingFrom(tree slotValues) bool {
	return slices.ContainsFunc(r.edits, func(e slotEdit) bool {
		name := nameSlot(e.file)
		return tree[name] != r.base.values[name] && tree[name] == firstValues()[name]
	})
}

// approveWork makes one approved change on top of parent.
func (s *simulation) approveWork(parent *simCommit) *signedRun {
	edits := s.chooseWork(parent.values)
	after, _ := parent.values.with(edits...)
	signer := oneOf(s, append([]testrepo.Key{testrepo.Maintainer}, guestKeys...))
	if !parent.values.lists(signer) {
		signer = testrepo.Maintainer
	}
	if slices.ContainsFunc(edits, func(e slotEdit) bool { return e.file == policyFile || after.guards(e.slot) }) {
		signer = testrepo.Admin
	}
	if s.chance(65) {
		return s.signRun(signer, false, parent, s.commitEdits("work", parent, edits...))
	}

	// An attested run starts with a draft that it takes back, or with a part
	// that may have a receipt of its own.
	first := s.newEdit(parent.values, "draft")
	if len(edits) > 1 && s.chance(60) {
		first = edits[0]
	}
	start := s.commitEdits("start of work", parent, first)
	var covers changeSet
	if first == edits[0] && s.chance(40) {
		covers = s.signRun(signer, false, parent, start).id
	}
	run := s.signRun(signer, true, parent, start, s.commitTree("end of work", after.tree(), start))
	run.covers = covers
	return run
}

// chooseWork returns a revert, a change of the policy, a rename or new content.
func (s *simulation) chooseWork(values slotValues) []slotEdit {
	renames := func(e slotEdit) bool { return e.line == nameLine }
	var revertible [][]slotEdit
	movable := slices.Clone(textFiles)
	for _, run := range s.runs {
		if i := slices.IndexFunc(run.edits, renames); i >= 0 && s.model.everAuthorized(run.signedChange) {
			movable = slices.DeleteFunc(movable, func(file string) bool { return file == run.edits[i].file })
		} else if _, clean := values.with(reversed(run.edits)...); clean && i < 0 {
			revertible = append(revertible, reversed(run.edits))
		}
	}
	switch guest := roleSlot(oneOf(s, guestKeys)); {
	case len(revertible) > 0 && s.chance(35):
		return oneOf(s, revertible)
	case values[guest] == absent && s.chance(25):
		return []slotEdit{{guest, absent, "maintainer"}}
	case values[guest] != absent && s.chance(55):
		return []slotEdit{{guest, values[guest], absent}}
	case len(movable) > 0 && s.chance(20):
		name := nameSlot(oneOf(s, movable))
		return []slotEdit{{name, values[name], oneOf(s, []string{"moved/", "moved/", guardedDir}) + values[name]}}
	}
	edits := []slotEdit{s.newEdit(values, "v")}
	if second := s.newEdit(values, "v"); second.slot != edits[0].slot && s.chance(50) {
		edits = append(edits, second)
	}
	return edits
}

// newEdit sets some slot to a value that has never been used.
func (s *simulation) newEdit(values slotValues, prefix string) slotEdit {
	at := oneOf(s, contentSlots)
	return slotEdit{at, values[at], s.newValue(prefix)}
}

// rewrite returns a branch in one of the forms that people offer to the target,
// and the runs that it then holds. It returns nil if that form conflicts.
func (s *simulation) rewrite(branch []*signedRun) (*simCommit, []*signedRun) {
	head := branch[len(branch)-1].head()
	var merged simMerge
	switch oneOf(s, []string{"as it is", "merge", "update", "squash", "rebase", "cherry-pick"}) {
	case "as it is":
		return head, branch
	case "merge":
		merged = s.gitMerge(s.tip(), head)
	case "update":
		if merged = (simMerge{simCommit: head}); !head.contains(s.tip()) {
			merged = s.gitMerge(head, s.tip())
		}
	case "squash":
		merged = s.landing(head)
		merged.simCommit = s.commitTree("squash", merged.tree, s.tip())
	case "rebase":
		return s.rebase(branch), branch
	case "cherry-pick":
		picked := []*signedRun{oneOf(s, branch)}
		return s.rebase(picked), picked
	}
	if len(merged.conflicts) > 0 {
		return nil, nil
	}
	return merged.simCommit, branch
}

// rebase repeats each commit's edits on the target. It returns nil if one conflicts.
func (s *simulation) rebase(runs []*signedRun) *simCommit {
	head := s.tip()
	for _, run := range runs {
		for _, c := range run.commits {
			values, clean := head.values.with(c.parents[0].values.editsTo(c.values)...)
			if !clean {
				return nil
			}
			head = s.commitTree("rebase of "+c.String(), values.tree(), head)
		}
	}
	return head
}
