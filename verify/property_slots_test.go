package verify_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
)

// The property test's trees are made of slots: lines so far apart that git
// merges each one by itself. This file converts between trees and slots.

// A slot is a line of a file, or the file's name. Its file is an identity that
// survives renames.
type slot struct{ file, line string }

func (s slot) String() string { return s.file + "." + s.line }

// slotValues is a tree, as the model sees it.
type slotValues map[slot]string

const (
	nameLine   = "name" // its value is the file's path, or absent
	absent     = "none"
	policyFile = "policy" // each line is a key, and its value a role or absent
	policyPath = ".neutron/policy.toml"
	guardedDir = "guarded/" // only an admin approves changes there
)

var (
	textFiles = []string{"a", "b", "c"}
	textLines = []string{"1", "2", "3"}

	// guestKeys come and go by approved changes. Nobody ever approves Stranger.
	guestKeys = []testrepo.Key{"guest1", "guest2"}

	// optionalSlot is a whole file, which is created and deleted.
	optionalSlot = slot{"optional", "all"}
	// straySlot lists the paths whose content is not made of slots.
	straySlot = slot{"stray", "paths"}
)

func nameSlot(file string) slot         { return slot{file, nameLine} }
func roleSlot(key testrepo.Key) slot    { return slot{policyFile, string(key)} }
func (v slotValues) guards(s slot) bool { return strings.HasPrefix(v[nameSlot(s.file)], guardedDir) }

// contentSlots are those that an ordinary edit sets.
var contentSlots, allSlots = listSlots()

func listSlots() (content, all []slot) {
	content, all = []slot{optionalSlot}, []slot{roleSlot(testrepo.Stranger), straySlot}
	for _, file := range textFiles {
		for _, line := range textLines {
			content = append(content, slot{file, line})
		}
		all = append(all, nameSlot(file))
	}
	for _, key := range guestKeys {
		all = append(all, roleSlot(key))
	}
	return content, slices.Concat(content, all)
}

func emptyValues() slotValues {
	values := slotValues{}
	for _, s := range allSlots {
		values[s] = absent
	}
	return values
}

func firstValues() slotValues {
	values := emptyValues()
	for _, file := range textFiles {
		values[nameSlot(file)] = file + ".txt"
		for _, line := range textLines {
			values[slot{file, line}] = "v0"
		}
	}
	return values
}

// A slotEdit changes one slot.
type slotEdit struct {
	slot
	from, to string
}

func (e slotEdit) String() string { return fmt.Sprintf("%s:%s>%s", e.slot, e.from, e.to) }

func (v slotValues) editsTo(other slotValues) (edits []slotEdit) {
	for _, s := range allSlots {
		if v[s] != other[s] {
			edits = append(edits, slotEdit{s, v[s], other[s]})
		}
	}
	return edits
}

// with makes the edits, and reports whether each found the value that it expects.
func (v slotValues) with(edits ...slotEdit) (result slotValues, clean bool) {
	result, clean = maps.Clone(v), true
	for _, e := range edits {
		clean = clean && result[e.slot] == e.from
		result[e.slot] = e.to
	}
	return result, clean
}

func reversed(edits []slotEdit) (inverse []slotEdit) {
	for _, e := range slices.Backward(edits) {
		inverse = append(inverse, slotEdit{e.slot, e.to, e.from})
	}
	return inverse
}

func (v slotValues) tree() files {
	tree := files{policyPath: v.text(policyFile)}
	for _, file := range textFiles {
		if name := v[nameSlot(file)]; name != absent {
			tree[artifact.Path(name)] = v.text(file)
		}
	}
	if v[optionalSlot] != absent {
		tree[artifact.Path(optionalSlot.file)] = v.text(optionalSlot.file)
	}
	return tree
}

var policyHead = testrepo.Policy(fmt.Sprintf("\n[[rule]]\npaths = [%q]\nfrom = [%q]\n\n[principal]\n", guardedDir+"**", testrepo.Admin.Email()))

var publicKeys = map[testrepo.Key]string{
	guestKeys[0]: guestKeys[0].Public(), guestKeys[1]: guestKeys[1].Public(), testrepo.Stranger: testrepo.Stranger.Public(),
}

// text returns a file's content. The line of a slot ends in "#= FILE LINE VALUE".
func (v slotValues) text(file string) string {
	var text strings.Builder
	if file == policyFile {
		text.WriteString(policyHead)
	}
	for _, s := range allSlots {
		if s.file != file || s.line == nameLine {
			continue
		}
		for i := range 4 {
			fmt.Fprintf(&text, "# spacer %d above %s\n", i, s)
		}
		if key := testrepo.Key(s.line); file == policyFile && v[s] != absent {
			fmt.Fprintf(&text, "%q = { role = %q, keys = [%q] } ", key.Email(), v[s], publicKeys[key])
		}
		fmt.Fprintf(&text, "#= %s %s %s\n", s.file, s.line, v[s])
	}
	return text.String()
}

// slotsIn returns the values that a file's content holds, and which file it is.
func slotsIn(text string) (file string, values slotValues) {
	values = slotValues{}
	for line := range strings.Lines(text) {
		_, marked, _ := strings.Cut(line, "#= ")
		if words := strings.Fields(marked); len(words) == 3 {
			file = words[0]
			values[slot{file, words[1]}] = words[2]
		}
	}
	return file, values
}

// valuesOf is the inverse of slotValues.tree. Whatever that would not have
// written, such as conflict markers or a second copy of a file, is stray.
func valuesOf(tree files) slotValues {
	values, paths := emptyValues(), slices.Sorted(maps.Keys(tree))
	for _, path := range paths {
		file, found := slotsIn(tree[path])
		maps.Copy(values, found)
		if slices.Contains(textFiles, file) {
			values[nameSlot(file)] = string(path)
		}
	}
	expected := values.tree()
	if stray := slices.DeleteFunc(paths, func(path artifact.Path) bool { return tree[path] == expected[path] }); len(stray) > 0 {
		values[straySlot] = fmt.Sprint(stray)
	}
	return values
}
