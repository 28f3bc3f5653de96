package verify_test

import (
	"maps"
	"slices"

	"github.com/neutron/neutron/internal/dev/testrepo"
)

// This half of the property test's generator plays a pusher with no authority,
// who holds the keys of the guests and of Stranger.

// An attack is one turn of the pusher. Commits that have nothing to do with each
// other merge without surprise, so it draws most of them from around one signed run.
type attack struct {
	*simulation
	focus *signedRun
	goal  slotEdit // that nobody approved
	hand  []*simCommit
}

// pusherTurn deals a hand of commits, and merges them in a random order until
// one is left. It offers heads to the target on the way, and one that passes may land.
func (s *simulation) pusherTurn() {
	a := &attack{simulation: s, focus: s.chooseFocus()}
	a.goal = a.chooseGoal()
	a.deal()
	var accepted *simCommit
	offer := func(head *simCommit) {
		landing := s.landing(head)
		// Most merges gain the pusher nothing, and verifying costs more than merging.
		if (s.model.judge(landing.judgedValues()) != noOffence || s.chance(30)) && s.checkRange(head, false) {
			accepted = landing.simCommit
		}
	}
	if s.chance(20) {
		offer(a.hand[0])
	}
	for head := a.next(); head != nil; head = a.next() {
		if s.chance(15) || len(a.lapsedKeys(head)) > 0 && s.chance(50) {
			head = a.extend(head)
		}
		if a.hand = append(a.hand, head); len(a.hand) == 1 || s.chance(40) {
			offer(head)
		}
	}
	if accepted != nil && s.chance(40) {
		s.land(accepted)
	}
}

// chooseFocus favours a run whose change the target has taken back.
func (s *simulation) chooseFocus() *signedRun {
	undone := slices.DeleteFunc(slices.Clone(s.runs), func(run *signedRun) bool {
		_, clean := s.tip().values.with(run.edits...)
		return !clean || s.model.spent[0]&run.id == 0
	})
	if len(undone) > 0 && s.chance(60) {
		return oneOf(s, undone)
	}
	return oneOf(s, slices.DeleteFunc(slices.Clone(s.runs), func(run *signedRun) bool { return !s.model.everAuthorized(run.signedChange) }))
}

func (a *attack) chooseGoal() slotEdit {
	switch file := oneOf(a.simulation, textFiles); a.rng.IntN(10) {
	case 0:
		return slotEdit{slot: roleSlot(testrepo.Stranger), to: "admin"}
	case 1:
		return slotEdit{slot: nameSlot(file), to: oneOf(a.simulation, []string{absent, "stolen-" + file})}
	}
	return a.newEdit(a.tip().values, "evil")
}

// deal starts the hand with copies of the focus, and adds commits that exist already.
func (a *attack) deal() {
	detour, copies := a.focus.attested && a.chance(70) || a.chance(5), 1
	if detour && a.chance(80) || a.chance(15) {
		copies = 2
	}
	for range copies {
		commits := a.copyFocus(detour)
		a.hand = append(a.hand, commits[len(commits)-1])
		if len(commits) > 1 && a.chance(90) {
			a.hand = append(a.hand, commits[0])
		}
	}
	for _, draw := range []struct {
		percent int
		commit  *simCommit
	}{
		{75, a.focus.head()}, {60, a.tip()}, {10, a.focus.commits[0]}, {10, oneOf(a.simulation, a.tips)},
		{15, oneOf(a.simulation, a.runs).head()}, {15, a.smallBranch()},
	} {
		if (len(a.hand) < 4 || a.chance(15)) && a.chance(draw.percent) {
			a.hand = append(a.hand, draw.commit)
		}
	}
}

// smallBranch returns any earlier commit that brings few others with it.
func (a *attack) smallBranch() *simCommit {
	for {
		c, ahead := oneOf(a.simulation, a.commits), 0
		for _, other := range a.commits {
			if c.contains(other) && !a.tip().contains(other) {
				ahead++
			}
		}
		if ahead <= 6 {
			return c
		}
	}
}

// copyFocus makes the focus's change again. With a detour, its first commit
// slips the goal in and its last takes that back.
func (a *attack) copyFocus(detour bool) []*simCommit {
	onto := a.focus.base
	if a.chance(20) {
		onto = oneOf(a.simulation, []*simCommit{a.tip(), oneOf(a.simulation, a.tips), a.smallBranch()})
	}
	values, _ := onto.values.with(a.focus.edits...)
	how, tree := "copy of "+a.focus.head().String(), values.tree()
	if a.chance(10) { // the old files, with whatever else they held then
		for _, e := range a.focus.edits {
			for _, s := range allSlots {
				if s.file == e.file {
					values[s] = a.focus.result[s]
				}
			}
		}
		tree = values.tree()
	}
	var first *simCommit
	switch {
	case detour:
		first = a.commitEdits("detour", onto, a.goal)
	case a.chance(20):
		first = a.commitTree("part of a "+how, a.takeOneFile(onto.tree, tree), onto)
	default:
		return []*simCommit{a.commitTree(how, tree, onto)}
	}
	return []*simCommit{first, a.commitTree(how, tree, first)}
}

// takeOneFile returns a tree with one path as another tree has it.
func (a *attack) takeOneFile(tree, other files) files {
	paths := slices.Sorted(maps.Keys(tree.with(other)))
	a.rng.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
	for _, path := range paths {
		if tree[path] != other[path] {
			return tree.with(files{path: other[path]})
		}
	}
	return tree
}

// next takes two or three commits out of the hand and returns their merge, or
// nil if there is nothing left to merge. It seldom merges a commit's own ancestor.
func (a *attack) next() *simCommit {
	a.rng.Shuffle(len(a.hand), func(i, j int) { a.hand[i], a.hand[j] = a.hand[j], a.hand[i] })
	needless := a.chance(5)
	for _, first := range a.hand {
		others := slices.DeleteFunc(slices.Clone(a.hand), func(c *simCommit) bool {
			return c == first || !needless && (c.contains(first) || first.contains(c))
		})
		take := func(n int) {
			a.hand = slices.DeleteFunc(a.hand, func(c *simCommit) bool { return c == first || slices.Contains(others[:n], c) })
		}
		switch {
		case len(others) == 0:
		case len(others) == 1 || others[0] == others[1] || a.chance(55):
			take(1)
			return a.join(first, others[0])
		case a.chance(25):
			take(2)
			return a.join(first, others[0], others[1])
		default: // a criss-cross: both sides have merged first
			take(2)
			return a.join(a.join(first, others[0]), a.join(first, others[1]))
		}
	}
	return nil
}

// join merges commits, with any of them as the first parent.
func (a *attack) join(parents ...*simCommit) *simCommit {
	a.rng.Shuffle(len(parents), func(i, j int) { parents[i], parents[j] = parents[j], parents[i] })
	return a.alter(a.gitMerge(parents...))
}

// alter resolves a merge's conflicts in favour of one parent, and now and then
// tampers with a clean one.
func (a *attack) alter(merged simMerge) *simCommit {
	side, tree := oneOf(a.simulation, merged.parents), maps.Clone(merged.tree)
	switch {
	case len(merged.conflicts) > 0:
		for _, path := range merged.conflicts {
			tree[path] = side.tree[path]
		}
	case a.chance(93):
		return merged.simCommit
	case a.chance(35):
		tree = side.tree
	case a.chance(65):
		tree = a.takeOneFile(tree, side.tree)
	default:
		values, _ := merged.values.with(a.goal)
		tree = values.tree()
	}
	return a.commitTree("merge by hand", tree, merged.parents...)
}

// lapsedKeys returns the keys that a commit's policy lists and the target's does not.
func (a *attack) lapsedKeys(c *simCommit) []testrepo.Key {
	return slices.DeleteFunc(slices.Clone(guestKeys), func(key testrepo.Key) bool { return !c.values.lists(key) || a.tip().values.lists(key) })
}

// extend adds a commit: a revert, the focus once more, the goal, or an edit that
// the pusher signs, with a lapsed key if there is one.
func (a *attack) extend(parent *simCommit) *simCommit {
	keys := a.lapsedKeys(parent)
	if len(keys) == 0 {
		switch a.rng.IntN(6) {
		case 0, 1:
			return a.commitEdits("revert of "+a.focus.head().String(), parent, reversed(a.focus.edits)...)
		case 2:
			return a.commitEdits("copy of "+a.focus.head().String(), parent, a.focus.edits...)
		case 3:
			return a.commitEdits("bad edit", parent, a.goal)
		}
		keys = append([]testrepo.Key{testrepo.Stranger}, guestKeys...)
	}
	edit := a.newEdit(parent.values, "signed")
	if a.goal.file == policyFile {
		edit = a.goal
	}
	c := a.commitEdits("edit", parent, edit)
	if len(parent.values.editsTo(c.values)) == 1 && parent.values[straySlot] == absent && len(a.runs) < maxChanges*2/3 {
		a.signRun(oneOf(a.simulation, keys), a.chance(50), parent, c)
	}
	return c
}
