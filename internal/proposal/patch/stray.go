package patch

import "strings"

var (
	// A line that starts a hunk, a file's change or an edit in another format.
	partStart = lazy(`^(@@( |$|-\d)|diff --git |\+\+\+ \S|\*\*\* (Begin Patch|(Add|Update|Delete) File: |Move to: ))`)
	editBlock = lazy(`^(<{5,}|-{5,}) ?(SEARCH|ORIGINAL)\b`)
	// Lines that are marked as a hunk's are, and not as a list, a rule, a
	// table's border, an arrow or a long option is.
	addition = lazy(`^\+([^-= ]|  )`)
	removal  = lazy(`^-([^-> ]|  )`)
	statLine = lazy(`^( \S.* \| +(\d+|Bin)( |$)|-\t-\t)`)
)

// unquote takes away a line's indentation and quotation marks.
func unquote(line string) string { return strings.TrimLeft(line, " \t>|\u00a0") }

// resemblesPatch reports whether a line would be part of a patch if it were
// not indented or quoted.
func resemblesPatch(line string) bool {
	text := unquote(line)
	return partStart.matches(text) || strings.HasPrefix(text, "+") || removal.matches(text)
}

// inMessage reports whether the text is a commit's message or notes, which may
// quote anything.
func (p *parser) inMessage() bool { return p.inLog && p.last.change == nil }

// strayPart refuses the start of a change that would otherwise pass for prose.
func (p *parser) strayPart(line string) error {
	switch text := unquote(line); {
	case p.inMessage():
	case editBlock.matches(text):
		return invalid("line %d, %q, starts a search-and-replace block, which is not a patch", p.lineNumber(), excerpt(line)).
			Next("write that edit as a unified diff, or give the whole file with --set")
	case partStart.matches(text), strings.HasPrefix(text, "--- ") && strings.HasPrefix(unquote(p.peek(1)), "+++ "):
		return invalid("line %d, %q, looks like part of a patch, but is quoted, indented or cut off from its header", p.lineNumber(), excerpt(line)).
			Next("remove what stands before its lines, and put each hunk under its file's `---` and `+++` lines")
	}
	return nil
}

// strayChange reports whether a line of prose looks added or removed, however
// far it is from a hunk.
func (p *parser) strayChange(line string) bool {
	text := unquote(line)
	switch {
	case p.inMessage(), statLine.matches(line):
		return false
	case addition.matches(text):
		return true
	case strings.HasPrefix(text, "+ "):
		return p.fence.open()
	case strings.HasPrefix(text, "- "):
		// A list keeps to one kind of bullet.
		return p.fence.holdsDiff() || strings.HasPrefix(unquote(p.peek(1)), "+ ")
	}
	// Code in a named language may well start with a dash.
	return removal.matches(text) && (p.fence.label == "" || p.fence.holdsDiff())
}
