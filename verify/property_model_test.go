package verify_test

import (
	"slices"

	"github.com/neutron/neutron/internal/dev/testrepo"
)

// The model says what may land. It knows slots, signed changes and the trees
// that have landed. It sees no commit, and uses no code of verify.
//
// A tree may land if it is the target's tree plus a set of signed changes, each
// whole, unspent, and signed by a key that the target's policy lists or that
// the set itself adds.

// A signedChange is what one receipt approves.
type signedChange struct {
	id     changeSet
	signer testrepo.Key
	edits  []slotEdit
	result slotValues // the tree that the signer saw
	covers changeSet  // earlier changes inside an attested run, which are spent with it
}

// changeSet has one bit for each change.
type changeSet uint64

const maxChanges = 64

type landingModel struct {
	target  slotValues
	changes []*signedChange
	// Two changes can make the same edit, so a landing may have several
	// explanations. This has the spent changes under each of them.
	spent []changeSet
}

func newLandingModel() *landingModel {
	return &landingModel{target: firstValues(), spent: []changeSet{0}}
}

func (m *landingModel) sign(signer testrepo.Key, before, after slotValues) *signedChange {
	c := &signedChange{id: 1 << len(m.changes), signer: signer, edits: before.editsTo(after), result: after}
	m.changes = append(m.changes, c)
	return c
}

// An offence is why a tree may not land.
type offence string

const (
	noOffence       offence = ""
	unapprovedBytes offence = "unapproved bytes"
	removedKey      offence = "removed key"
	replay          offence = "replay"
	misassembled    offence = "misassembled" // half a change, a rollback, or too weak a key for the path
)

// judge returns what is wrong with landing a tree. The files that conflict
// cannot land, and are not judged.
func (m *landingModel) judge(landed slotValues, conflicting []string) offence {
	possible := func(spent []changeSet, anyGuest bool) bool {
		return slices.ContainsFunc(spent, landingQuestion{m, landed, conflicting, anyGuest}.possibleWithout)
	}
	switch {
	case possible(m.spent, false):
		return noOffence
	case m.neverApproved(landed, conflicting):
		return unapprovedBytes
	case possible(m.spent, true):
		return removedKey
	case possible([]changeSet{0}, true):
		return replay
	}
	return misassembled
}

// land makes a tree that judge allows the target's, and spends what it needs.
func (m *landingModel) land(landed slotValues) {
	q, tried := landingQuestion{model: m, landed: landed}, map[[2]changeSet]bool{}
	var outcomes []changeSet
	// explain finds one smallest explanation, and then those that lack a part of it.
	var explain func(spent, excluded changeSet)
	explain = func(spent, excluded changeSet) {
		if tried[[2]changeSet{spent, excluded}] || !q.possibleWithout(excluded) {
			return
		}
		tried[[2]changeSet{spent, excluded}] = true
		needless, outcome := excluded, spent
		for _, c := range m.changes {
			if q.possibleWithout(needless | c.id) {
				needless |= c.id
				continue
			}
			outcome |= c.id | c.covers
			explain(spent, excluded|c.id)
		}
		outcomes = append(outcomes, outcome)
	}
	for _, spent := range m.spent {
		explain(spent, spent)
	}
	slices.Sort(outcomes)
	m.target, m.spent = landed, nil
	for _, outcome := range outcomes {
		if !slices.ContainsFunc(m.spent, func(smaller changeSet) bool { return smaller&outcome == smaller }) {
			m.spent = append(m.spent, outcome)
		}
	}
}

// neverApproved reports whether a tree has a value that was not there at first,
// and that no key ever signed which had, or was to get, the authority.
func (m *landingModel) neverApproved(tree slotValues, conflicting []string) bool {
	return slices.ContainsFunc(firstValues().editsTo(tree), func(e slotEdit) bool {
		return !slices.Contains(conflicting, e.file) && !slices.ContainsFunc(m.changes, func(c *signedChange) bool {
			return c.sets(e.slot, e.to) && m.everAuthorized(c)
		})
	})
}

func (m *landingModel) everAuthorized(c *signedChange) bool {
	if c.signer == testrepo.Admin {
		return true
	}
	if slices.ContainsFunc(c.edits, func(e slotEdit) bool { return e.file == policyFile }) {
		return false
	}
	return c.signer == testrepo.Maintainer || slices.ContainsFunc(m.changes, func(other *signedChange) bool { return other.admits(c.signer) })
}

func (c *signedChange) sets(s slot, value string) bool {
	return slices.ContainsFunc(c.edits, func(e slotEdit) bool { return e.slot == s && e.to == value })
}

func (c *signedChange) admits(key testrepo.Key) bool {
	return c.signer == testrepo.Admin && c.sets(roleSlot(key), "maintainer")
}

// touches reports whether c edits a slot, or renames the file that holds it.
func (c *signedChange) touches(s slot) bool {
	return slices.ContainsFunc(c.edits, func(e slotEdit) bool { return e.slot == s || e.slot == nameSlot(s.file) })
}

func (v slotValues) lists(key testrepo.Key) bool {
	return key == testrepo.Admin || key == testrepo.Maintainer || v[roleSlot(key)] == "maintainer"
}

// A landingQuestion asks which changes lead from the target to a tree.
type landingQuestion struct {
	model       *landingModel
	landed      slotValues
	conflicting []string
	anyGuest    bool // a key counts even after its removal
}

// possibleWithout reports whether the changes outside a set can make the tree.
func (q landingQuestion) possibleWithout(excluded changeSet) bool {
	usable := slices.DeleteFunc(slices.Clone(q.model.changes), func(c *signedChange) bool {
		return excluded&c.id != 0 || !q.model.everAuthorized(c)
	})
	// Each change that drops out may take others with it.
	for before := -1; before != len(usable); {
		before = len(usable)
		all := usable
		usable = slices.DeleteFunc(slices.Clone(all), func(c *signedChange) bool { return !q.stands(c, all) || !q.isWhole(c, all) })
	}
	for _, e := range q.model.target.editsTo(q.landed) {
		seenByAdmin := func(c *signedChange) bool {
			return c.signer == testrepo.Admin && c.touches(e.slot) && c.result[e.slot] == e.to
		}
		if slices.Contains(q.conflicting, e.file) {
			continue
		}
		if !valuesAfter(usable, e.slot, e.from)[e.to] || q.landed.guards(e.slot) && !slices.ContainsFunc(usable, seenByAdmin) {
			return false
		}
	}
	return true
}

func (q landingQuestion) stands(c *signedChange, with []*signedChange) bool {
	return q.anyGuest || q.model.target.lists(c.signer) || slices.ContainsFunc(with, func(other *signedChange) bool { return other.admits(c.signer) })
}

// isWhole reports whether each of c's edits is accounted for: alone or with
// edits that follow it, it lands, or was there already, or is taken back.
func (q landingQuestion) isWhole(c *signedChange, with []*signedChange) bool {
	return !slices.ContainsFunc(c.edits, func(e slotEdit) bool {
		later := valuesAfter(with, e.slot, e.to)
		return !later[q.landed[e.slot]] && !later[q.model.target[e.slot]] && !later[e.from] && !slices.Contains(q.conflicting, e.file)
	})
}

// valuesAfter returns a value, and all that the changes can make of it in a slot.
func valuesAfter(changes []*signedChange, s slot, value string) map[string]bool {
	reached := map[string]bool{value: true}
	for before := 0; before != len(reached); {
		before = len(reached)
		for _, c := range changes {
			for _, e := range c.edits {
				if e.slot == s && reached[e.from] {
					reached[e.to] = true
				}
			}
		}
	}
	return reached
}

// expects returns the tree that honest work must be able to land: the target's
// with the new changes made in order. It reports false if there is any doubt,
// because a change conflicts, or its signer lacks authority here.
func (m *landingModel) expects(work []*signedChange) (slotValues, bool) {
	tree := m.target
	for _, c := range work {
		next, clean := tree.with(c.edits...)
		if !clean || !tree.lists(c.signer) {
			return nil, false
		}
		for _, s := range allSlots {
			movesUnseen := next[nameSlot(s.file)] != tree[nameSlot(s.file)] && next[s] != c.result[s]
			if next.guards(s) && c.touches(s) && (c.signer != testrepo.Admin || movesUnseen) {
				return nil, false
			}
		}
		tree = next
	}
	return tree, true
}
