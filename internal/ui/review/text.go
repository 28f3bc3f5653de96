package review

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/neutron/neutron/internal/safetext"
)

const tabWidth = 4

// span is text that is safe to print. Only the functions in this file make one,
// so nothing reaches the screen unescaped.
type span struct {
	text  string
	width int
	style style
}

// row is a line of the screen, or part of one.
type row []span

// cells yields text one visible character at a time, escaped, with its offset.
func cells(text string) iter.Seq2[int, span] {
	return func(yield func(int, span) bool) {
		column := 0
		for i := 0; i < len(text); {
			size, cell := firstCell(text[i:])
			if text[i] == '\t' {
				cell.width = tabWidth - column%tabWidth
				cell.text = strings.Repeat(" ", cell.width)
			}
			if !yield(i, cell) {
				return
			}
			i, column = i+size, column+cell.width
		}
	}
}

func firstCell(text string) (size int, cell span) {
	if text[0] >= ' ' && text[0] <= '~' && (len(text) == 1 || text[1] < utf8.RuneSelf) {
		return 1, span{text: text[:1], width: 1}
	}
	r, size := utf8.DecodeRuneInString(text)
	escape := safetext.Escape(r, text[:size])
	if escape == "" && (r == '\t' || r < utf8.RuneSelf && (len(text) == 1 || text[1] < utf8.RuneSelf)) {
		return 1, span{text: text[:1], width: 1}
	}
	if escape == "" {
		// A cluster ends before anything that needs an escape, and before it
		// piles up more marks than a terminal would draw.
		const longest = 32
		end := size
		for end < min(len(text), longest) {
			next, n := utf8.DecodeRuneInString(text[end:])
			if safetext.Escape(next, text[end:end+n]) != "" {
				break
			}
			end += n
		}
		// Terminals measure in one of two ways. Taking the wider never cuts a line short.
		cluster, width := ansi.FirstGraphemeCluster(text[:end], ansi.GraphemeWidth)
		if width = max(width, ansi.StringWidthWc(cluster)); width > 0 {
			return len(cluster), span{text: cluster, width: width}
		}
		escape = fmt.Sprintf(`\u{%x}`, r)
	}
	return size, span{escape, len(escape), style{inverse: true}}
}

// fold breaks text into rows of at most width columns, and loses none of it.
func fold(text string, width int, styleAt func(offset int) style) []row {
	var rows []row
	var current row
	var run strings.Builder
	var last span
	used := 0
	flush := func() {
		if run.Len() > 0 {
			last.text = run.String()
			current = append(current, last)
		}
		run.Reset()
		last.width = 0
	}
	for i, cell := range cells(text) {
		s := styleAt(i)
		s.inverse = s.inverse != cell.style.inverse
		if used+cell.width > width && used > 0 {
			flush()
			rows, current, used = append(rows, current), nil, 0
		} else if s != last.style {
			flush()
		}
		run.WriteString(cell.text)
		last.style, last.width, used = s, last.width+cell.width, used+cell.width
	}
	flush()
	return append(rows, current)
}

// foldWords is fold for one line of prose.
func foldWords(text string, width int, styleAt func(offset int) style) []row {
	var rows []row
	start, used, gap, usedAtGap := 0, 0, 0, 0
	emit := func(end int) {
		rows = append(rows, fold(text[start:end], width, func(i int) style { return styleAt(start + i) })...)
		start = end
	}
	for i, cell := range cells(text) {
		if used+cell.width > width && gap > start {
			emit(gap)
			used -= usedAtGap
		}
		if used += cell.width; text[i] == ' ' {
			gap, usedAtGap = i+1, used
		}
	}
	emit(len(text))
	return rows
}

func uniform(s style) func(int) style { return func(int) style { return s } }

// say returns text as one row, however long.
func say(s style, text string) row {
	const unbounded = 1 << 30
	return fold(text, unbounded, uniform(s))[0]
}

func in(i ink, text string) row { return say(style{ink: i}, text) }

func strong(i ink, text string) row { return say(style{ink: i, bold: true}, text) }

func join(parts ...row) row { return slices.Concat(parts...) }

func (r row) width() int {
	n := 0
	for _, s := range r {
		n += s.width
	}
	return n
}

// pad fills a row up to width.
func (r row) pad(width int, s style, filler string) row {
	if n := width - r.width(); n > 0 {
		return append(slices.Clip(r), span{strings.Repeat(filler, n), n, s})
	}
	return r
}

// fit makes a row exactly width wide, and marks a cut.
func (r row) fit(width int) row {
	if width <= 0 {
		return nil
	} else if r.width() <= width {
		return r.pad(width, style{}, " ")
	}
	var cut row
	room := width - 1
	for _, s := range r {
		if s.width > room {
			if head := fold(s.text, room, uniform(s.style))[0]; head.width() <= room {
				cut = append(cut, head...)
			}
			break
		}
		cut, room = append(cut, s), room-s.width
	}
	return join(cut, in(quiet, "…")).pad(width, style{}, " ")
}

// tail shortens a path from the left, since its end is the most useful part.
func tail(text string, width int) string {
	excess := in(normal, text).width() - width
	if excess <= 0 {
		return text
	}
	for i, cell := range cells(text) {
		if excess < 0 {
			return "…" + text[i:]
		}
		excess -= cell.width
	}
	return "…"
}

// spread puts right at the end of a row of the given width, and cuts left to fit.
func spread(left, right row, width int) row { return join(left.fit(width-right.width()), right) }

func (r row) restyle(change func(*style)) row {
	r = slices.Clone(r)
	for i := range r {
		change(&r[i].style)
	}
	return r
}

// matches marks the bytes of text that a search finds, or returns nil.
func matches(text, query string) []bool {
	if query == "" {
		return nil
	}
	if query == lowerASCII(query) {
		text = lowerASCII(text)
	}
	var found []bool
	for from := 0; ; {
		i := strings.Index(text[from:], query)
		if i < 0 {
			return found
		}
		if found == nil {
			found = make([]bool, len(text))
		}
		for n := range len(query) {
			found[from+i+n] = true
		}
		from += i + len(query)
	}
}

// lowerASCII keeps every offset as it is, which strings.ToLower does not.
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, b := range lower {
		if b >= 'A' && b <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}
