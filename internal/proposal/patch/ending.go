package patch

import "strings"

// ending is how far a hunk can be trusted to be whole.
type ending int

const (
	whole      ending = iota
	miscounted        // it lacks declared lines, but ends as a whole hunk does
	stopsShort        // it lacks declared lines, and changes seem to be among them
	breaksOff         // the input ends in it, inside a code fence
	mayGoOn           // the text after it may be added lines that lost their "+"
)

// classifyEnding tells a hunk with wrong line counts from one that was cut off. The parser must be just after
// the hunk's last line.
func (p *parser) classifyEnding(h *hunk, t tally) ending {
	if p.done() && p.fence.open() {
		return breaksOff
	}
	oldLack, newLack := h.oldCount-t.old+t.spacing, h.newCount-t.new+t.spacing
	if oldLack <= 0 && newLack <= 0 || p.atBoundary() {
		return whole
	}
	if t.trailing >= max(1, t.leading) || oldLack == newLack && !t.unended {
		return miscounted
	}
	return stopsShort
}

// atBoundary reports whether the line ahead shows that a hunk's author ended it.
func (p *parser) atBoundary() bool {
	line := p.peek(0)
	return strings.HasPrefix(line, "@@") || strings.HasPrefix(line, "-- ") || line == endPatch ||
		p.atFileHeader() || p.atSignature() || framing.matches(line) || fenceLine.matches(line)
}

// checkEndings refuses a result that may lack the end of a hunk. An id that can
// be trusted settles the matter either way.
func (e *editor) checkEndings(result File, isNew bool) error {
	c := e.change
	for i := range c.hunks {
		h := &c.hunks[i]
		if h.ending == whole {
			continue
		}
		// A hunk that declares more lines than the file has is plainly miscounted.
		sound := h.ending == miscounted || h.ending == stopsShort && h.oldCount > len(e.lines)
		if !isNullID(c.newID) && (isNew || e.idMatches) {
			var err error
			if sound, err = result.hasID(c.newID); sound || err != nil {
				return err
			}
		}
		switch {
		case sound:
		case h.ending == mayGoOn:
			return invalid("%s: cannot tell whether the lines after hunk %d are prose or part of it", e.path, i+1).
				Next(`start every added line with "+", and keep other text outside a code fence around the patch`)
		case h.ending == breaksOff:
			return invalid("%s: the patch ends in the middle of hunk %d, inside a code fence", e.path, i+1).
				Next("check that the patch is complete; if it is, close the fence")
		default:
			return invalid("%s: the patch ends in the middle of hunk %d, to judge by its line counts", e.path, i+1).
				Next(`check that the patch is complete and that no line lost its "+"; if so, correct the counts or use a bare "@@"`)
		}
	}
	return nil
}

// checkProse refuses to skip lines after a hunk as prose if the file has one of them, since they may then
// belong to a hunk that no longer applies.
func (e *editor) checkProse(h *hunk, number int) error {
	rest := h.body
	rest.from = h.shortEnd
	lines, err := rest.hunkLines()
	for _, l := range lines {
		if l.op == '-' && len(e.occurrences(l.text, anyIndent))+len(e.occurrences("-"+l.text, anyIndent)) > 0 {
			return invalid("%s: cannot tell whether %q, after hunk %d, is prose or a line to remove", e.path, excerpt("-"+l.text), number).
				Next("put a code fence around the patch, or %s", hintStale)
		}
	}
	return err
}
