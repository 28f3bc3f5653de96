package render

import (
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"
)

const contextLines = 3

// line is one line of a diff. text includes its newline, if it has one.
type line struct {
	mark byte // ' ', '-' or '+'
	text string
}

type hunk struct {
	oldStart, oldCount, newStart, newCount int
	lines                                  []line
}

// compare returns every line of both texts, marked.
func compare(before, after string) []line {
	marks := map[diffmatchpatch.Operation]byte{diffmatchpatch.DiffEqual: ' ', diffmatchpatch.DiffDelete: '-', diffmatchpatch.DiffInsert: '+'}
	var lines []line
	if before != "" && after != "" {
		for _, part := range diff.DoWithTimeout(before, after, 5*time.Second) {
			lines = appendLines(lines, marks[part.Type], part.Text)
		}
	}
	// What a reviewer signs must not depend on a library's corner cases.
	if !spells(lines, '-', before) || !spells(lines, '+', after) {
		lines = appendLines(appendLines(nil, '-', before), '+', after)
	}
	return lines
}

func appendLines(lines []line, mark byte, text string) []line {
	for text := range strings.Lines(text) {
		lines = append(lines, line{mark, text})
	}
	return lines
}

// spells reports whether the lines of one side are exactly those of text.
func spells(lines []line, side byte, text string) bool {
	for _, l := range lines {
		if l.mark != side && l.mark != ' ' {
			continue
		}
		rest, found := strings.CutPrefix(text, l.text)
		if !found || rest != "" && !strings.HasSuffix(l.text, "\n") {
			return false
		}
		text = rest
	}
	return text == ""
}

// hunksOf keeps the changed lines with their context.
func hunksOf(lines []line) []hunk {
	changed := func(l line) bool { return l.mark != ' ' }
	var hunks []hunk
	oldLine, newLine, open := 0, 0, false
	for i, l := range lines {
		near := slices.ContainsFunc(lines[max(i-contextLines, 0):min(i+contextLines+1, len(lines))], changed)
		if near && !open {
			hunks = append(hunks, hunk{oldStart: oldLine, newStart: newLine})
		}
		if l.mark != '+' {
			oldLine++
		}
		if l.mark != '-' {
			newLine++
		}
		if open = near; open {
			h := &hunks[len(hunks)-1]
			h.lines, h.oldCount, h.newCount = append(h.lines, l), oldLine-h.oldStart, newLine-h.newStart
		}
	}
	return hunks
}
