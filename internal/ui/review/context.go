package review

import "github.com/neutron/neutron/internal/proposal/diff"

// contextStep is how many more lines a key shows on each side of a hunk.
const contextStep = 10

// expand shows more lines around the hunk under the cursor, or around all of the file's from
// its heading. With wholeFile it shows every line or, if that is so already, only the hunks again.
func (m *model) expand(p *opened, wholeFile bool) {
	s, under := p.sections[p.cursor.section], p.itemAt(p.cursor).hunk
	if s.folded {
		p.toggleFold()
		return
	} else if s.content == nil || len(s.content.hunks) == 0 {
		m.notice = []item{prose(caution, "Move to a hunk to see more lines around it.")}
		return
	}
	hunks, step, grew := s.content.hunks, contextStep, false
	if wholeFile {
		under, step = nil, beyond
	}
	for i := range hunks {
		if under == nil || under == &hunks[i] {
			grew = widen(hunks, i, step) || grew
		}
	}
	switch {
	case grew:
	case wholeFile:
		for i := range hunks {
			hunks[i].moreAbove, hunks[i].moreBelow = 0, 0
		}
	default:
		m.notice = []item{prose(normal, "No line is hidden next to this hunk.")}
	}
	p.rearrange(s)
}

// widen shows up to n more lines on each side of a hunk, but none that its neighbour shows.
func widen(hunks []hunk, i, n int) (grew bool) {
	h := &hunks[i]
	above, below := len(h.above)-h.moreAbove, len(h.below)-h.moreBelow
	if i > 0 {
		above -= hunks[i-1].moreBelow
	}
	if i+1 < len(hunks) {
		below -= hunks[i+1].moreAbove
	}
	h.moreAbove += min(above, n)
	h.moreBelow += min(below, n)
	return above+below > 0
}

// shown returns the span of the hunk with the lines that are shown around it.
func (h *hunk) shown() diff.Span {
	more := h.moreAbove + h.moreBelow
	return diff.Span{OldStart: h.OldStart - h.moreAbove, OldCount: h.OldCount + more, NewStart: h.NewStart - h.moreAbove, NewCount: h.NewCount + more}
}
