package patch

import (
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
)

// follows reports whether h is known to come after the hunk before it: by the
// envelope's rules, by its line number, or because that one only marks a place.
func (e *editor) follows(previous placement, h *hunk) bool {
	if e.change.envelope || previous.hunk == nil {
		return true
	}
	return h.numbered && previous.numbered && h.line > previous.line ||
		!slices.ContainsFunc(previous.lines, func(l hunkLine) bool { return l.op != ' ' })
}

// checkIndentation refuses to add lines from a hunk that is indented otherwise
// than the file, as they may be meant as they stand or shifted like the rest.
func (e *editor) checkIndentation(p placement) error {
	has := func(op byte) bool {
		return slices.ContainsFunc(p.lines, func(l hunkLine) bool { return l.op == op && strings.TrimSpace(l.text) != "" })
	}
	if p.leniency < anyIndent || !has('+') {
		return nil
	}
	// Removed lines show best what the added ones are relative to.
	replaces := has('-')
	for i, l := range p.old {
		mine, theirs := indentation(l.text), indentation(e.lines[p.at+i])
		// A context line may have come without its own leading space.
		if mine == theirs || strings.TrimSpace(l.text) == "" || l.op == ' ' && (replaces || " "+mine == theirs) {
			continue
		}
		return invalid("%s: hunk %d is indented differently from line %d, so the indentation of its added lines is unclear", e.path, p.number, p.at+i+1).
			Next("indent the hunk's lines as the file does, with the same tabs or spaces")
	}
	return nil
}

// checkRepeat refuses a hunk whose lines an earlier part of the patch may have
// added already, as when a reply shows a change and then the whole patch.
func (e *editor) checkRepeat(p placement) error {
	if !e.changedEarlier || e.idMatches {
		return nil
	}
	result := slices.DeleteFunc(slices.Clone(p.lines), func(l hunkLine) bool { return l.op == '-' })
	for at := p.end() - len(result); at <= p.at && len(result) > len(p.old); at++ {
		if e.fits(result, at, anyTrailing) {
			return invalid("%s: the patch changes the file twice, and hunk %d of the later change adds lines that are there by then", e.path, p.number).
				Next("give each change once")
		}
	}
	return nil
}

// checkIndexIDs compares the file with the ids on the patch's index lines. It refuses if the file already
// holds a result of the patch, or is the starting point of a later commit in it.
func (s step) checkIndexIDs(c *change, path artifact.Path) error {
	if _, touched := s.files[path]; touched || c.newID == "" || s.leaving[path] {
		return nil
	}
	file, err := s.get(path)
	is := func(id string) (same bool) {
		if err == nil && file.exists() && !isNullID(id) {
			same, err = file.hasID(id)
		}
		return same
	}
	if c.source == "" && is(c.oldID) {
		return nil
	}
	for _, other := range s.byName[c.name()] {
		if is(other.newID) {
			return invalid("%s already holds the result of the patch, so the edit is in the working tree already", path).
				Next("`neutron propose --take` moves such edits into a proposal; if they are committed, use --from on a branch that lacks them")
		}
	}
	for _, other := range s.byName[c.name()] {
		if other != c && other.source == "" && is(other.oldID) {
			return invalid("the patch's changes to %s are not in the order in which they were made", path).
				Next("make it again with `git format-patch --stdout` or `git log -p --reverse`")
		}
	}
	return err
}
