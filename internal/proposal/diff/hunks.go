package diff

import (
	"fmt"
	"slices"
	"strings"
	"time"

	linediff "github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"
)

const contextLines = 3

// Mark says which side has a line, by its sign in a unified diff.
type Mark byte

// The marks.
const (
	Same    Mark = ' '
	Removed Mark = '-'
	Added   Mark = '+'
)

// Line is one line of a diff. Text includes its newline, if it has one.
type Line struct {
	Mark Mark
	Text string
}

// Span identifies a hunk by the lines that it covers on each side. A start is
// the number of lines that come before it.
type Span struct{ OldStart, OldCount, NewStart, NewCount int }

// String returns the hunk's header in a unified diff.
func (s Span) String() string {
	side := func(before, count int) string {
		switch count {
		case 0:
			return fmt.Sprintf("%d,0", before)
		case 1:
			return fmt.Sprint(before + 1)
		}
		return fmt.Sprintf("%d,%d", before+1, count)
	}
	return fmt.Sprintf("@@ -%s +%s @@", side(s.OldStart, s.OldCount), side(s.NewStart, s.NewCount))
}

// Hunk is a run of changed lines with their context.
type Hunk struct {
	Span
	Lines []Line
}

// compare returns every line of both texts, marked.
func compare(before, after string) []Line {
	marks := map[diffmatchpatch.Operation]Mark{diffmatchpatch.DiffEqual: Same, diffmatchpatch.DiffDelete: Removed, diffmatchpatch.DiffInsert: Added}
	var lines []Line
	if before != "" && after != "" {
		for _, part := range linediff.DoWithTimeout(before, after, 5*time.Second) {
			lines = appendLines(lines, marks[part.Type], part.Text)
		}
	}
	// Check the library's result, because the reviewer signs what it shows.
	if !spells(lines, Removed, before) || !spells(lines, Added, after) {
		lines = appendLines(appendLines(nil, Removed, before), Added, after)
	}
	return lines
}

func appendLines(lines []Line, mark Mark, text string) []Line {
	for text := range strings.Lines(text) {
		lines = append(lines, Line{mark, text})
	}
	return lines
}

// spells reports whether the lines of one side are exactly those of text.
func spells(lines []Line, side Mark, text string) bool {
	for _, l := range lines {
		if l.Mark != side && l.Mark != Same {
			continue
		}
		rest, found := strings.CutPrefix(text, l.Text)
		if !found || rest != "" && !strings.HasSuffix(l.Text, "\n") {
			return false
		}
		text = rest
	}
	return text == ""
}

// Hunks keeps the changed lines with their context.
func (b Body) Hunks() []Hunk {
	lines := b.Lines
	changed := func(l Line) bool { return l.Mark != Same }
	var hunks []Hunk
	oldLine, newLine, open := 0, 0, false
	for i, l := range lines {
		near := slices.ContainsFunc(lines[max(i-contextLines, 0):min(i+contextLines+1, len(lines))], changed)
		if near && !open {
			hunks = append(hunks, Hunk{Span: Span{OldStart: oldLine, NewStart: newLine}})
		}
		if l.Mark != Added {
			oldLine++
		}
		if l.Mark != Removed {
			newLine++
		}
		if open = near; open {
			h := &hunks[len(hunks)-1]
			h.Lines, h.OldCount, h.NewCount = lines[i-len(h.Lines):i+1], oldLine-h.OldStart, newLine-h.NewStart
		}
	}
	return hunks
}
