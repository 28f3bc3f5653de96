// Package safetext makes untrusted text safe to print. Whatever a terminal would
// obey, hide or reorder comes out as a visible escape.
package safetext

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Line escapes s so that it stays on one line. Tabs pass.
func Line(s string) string { return Mark(s, func(escape string) string { return escape }) }

// Text escapes s but keeps its line breaks.
func Text(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n")
}

// Mark is Line with every escape passed through highlight, so that it can be
// told from content that merely looks like one.
func Mark(s string, highlight func(string) string) string {
	var out strings.Builder
	start := 0
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		if escape := Escape(r, s[i:i+size]); escape != "" {
			out.WriteString(s[start:i])
			out.WriteString(highlight(escape))
			start = i + size
		}
		i += size
	}
	if start == 0 {
		return s
	}
	return out.String() + s[start:]
}

// Escape returns what to show in place of a character, or "" if it is safe.
// raw is its bytes, which tell a byte that is not UTF-8 from U+FFFD.
func Escape(r rune, raw string) string {
	switch {
	case r == '\t', r >= ' ' && r < 0x7f:
		return ""
	case r == '\n':
		return `\n`
	case r == '\r':
		return `\r`
	case len(raw) == 1:
		return fmt.Sprintf(`\x%02x`, raw[0])
	case unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp), Invisible(r):
		return fmt.Sprintf(`\u{%x}`, r)
	}
	return ""
}

// Invisible reports whether r takes no room on screen. Some file systems
// ignore such characters in names.
func Invisible(r rune) bool {
	return unicode.In(r, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Quote returns a file name as it is when that is safe and unambiguous, and
// otherwise in double quotes with Git's escapes.
func Quote(name string) string {
	if Line(name) == name && !strings.ContainsAny(name, "\t\"\\") && strings.TrimSpace(name) == name && name != "" {
		return name
	}
	var out strings.Builder
	out.WriteByte('"')
	for i := 0; i < len(name); {
		r, size := utf8.DecodeRuneInString(name[i:])
		raw := name[i : i+size]
		i += size
		switch short := strings.IndexRune("\t\n\r\"\\", r); {
		case short >= 0:
			out.WriteString(`\` + `tnr"\`[short:short+1])
		case Escape(r, raw) == "":
			out.WriteString(raw)
		default:
			for _, b := range []byte(raw) {
				fmt.Fprintf(&out, `\%03o`, b)
			}
		}
	}
	return out.String() + `"`
}

// List joins the first few items and counts the rest.
func List[T any](items []T) string {
	const shown = 10
	names := make([]string, 0, shown)
	for _, item := range items[:min(len(items), shown)] {
		names = append(names, fmt.Sprint(item))
	}
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(items)-shown)
	}
	return strings.Join(names, ", ")
}

// Count returns "1 file" or "3 files".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// AtLine returns "FILE:LINE", or the file alone for line 0.
func AtLine(file fmt.Stringer, line int) string {
	if line == 0 {
		return file.String()
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// AtLines is AtLine for a range, which it writes as "FILE:FIRST-LAST".
func AtLines(file fmt.Stringer, first, last int) string {
	if last <= first {
		return AtLine(file, first)
	}
	return fmt.Sprintf("%s:%d-%d", file, first, last)
}

// Duration writes d as a person would: "24h", not "24h0m0s".
func Duration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// ShellWord quotes s so that a printed command can be pasted into a shell.
func ShellWord(s string) string {
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@="
	if s != "" && strings.Trim(s, safe) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// JSON escapes what encoding/json leaves raw in its strings and a terminal
// would obey or hide. The value stays the same.
func JSON(encoded string) string {
	var out strings.Builder
	for _, r := range encoded {
		if r < 0x7f || Escape(r, string(r)) == "" {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
