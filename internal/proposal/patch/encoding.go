package patch

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const bom = "\xef\xbb\xbf"

// decode undoes the encoding that an editor or a shell saved the patch in.
func decode(text span, repairs *notes) (span, error) {
	if text.to <= 0 {
		return text, nil
	}
	head := make([]byte, min(4, text.to))
	if n, err := text.src.ReadAt(head, 0); n < len(head) {
		return span{}, fmt.Errorf("read the patch: %w", noEOF(err))
	}
	switch start := string(head); {
	case start == "\xff\xfe\x00\x00", start == "\x00\x00\xfe\xff":
		return span{}, invalid("the patch is saved as UTF-32").Next("save it as UTF-8")
	case strings.HasPrefix(start, bom):
		repairs.add("dropped the byte order mark at the start of the patch")
		text.from = int64(len(bom))
	case strings.HasPrefix(start, "\xff\xfe"), isWideASCII(head, 0):
		return fromUTF16(text, 0, repairs)
	case strings.HasPrefix(start, "\xfe\xff"), isWideASCII(head, 1):
		return fromUTF16(text, 1, repairs)
	}
	return text, nil
}

// isWideASCII spots UTF-16 without a mark; low is the index of a unit's low byte.
func isWideASCII(head []byte, low int) bool {
	return len(head) == 4 && head[low] != 0 && head[low+2] != 0 && head[1-low] == 0 && head[3-low] == 0
}

// fromUTF16 is strict where library decoders would put U+FFFD into a file.
func fromUTF16(text span, low int, repairs *notes) (span, error) {
	damaged := invalid("the patch starts as UTF-16 but is not valid UTF-16").
		Next("save it as UTF-8, or write it with `git diff --binary --output=FILE`")
	if text.to%2 != 0 {
		return span{}, damaged
	}
	in := bufio.NewReader(io.NewSectionReader(text.src, 0, text.to))
	out := make([]byte, 0, text.to/2)
	var unit [2]byte
	var high rune
	for range text.to / 2 {
		if _, err := io.ReadFull(in, unit[:]); err != nil {
			return span{}, fmt.Errorf("read the patch: %w", noEOF(err))
		}
		r := rune(unit[low]) | rune(unit[1-low])<<8
		switch {
		case high != 0:
			if r, high = utf16.DecodeRune(high, r), 0; r == utf8.RuneError {
				return span{}, damaged
			}
		case utf16.IsSurrogate(r):
			high = r
			continue
		}
		out = utf8.AppendRune(out, r)
	}
	if high != 0 {
		return span{}, damaged
	}
	repairs.add("read the patch as UTF-16")
	out = bytes.TrimPrefix(out, []byte(bom))
	return span{src: bytes.NewReader(out), to: int64(len(out))}, nil
}

// cutColour splits s around its first colour sequence, ESC [ codes m.
func cutColour(s string) (before, codes, after string, found bool) {
	for at := 0; ; {
		i := strings.Index(s[at:], "\x1b[")
		if i < 0 {
			return s, "", "", false
		}
		at += i + 2
		if rest := strings.TrimLeft(s[at:], "0123456789;:"); strings.HasPrefix(rest, "m") {
			return s[:at-2], s[at : len(s)-len(rest)], rest[1:], true
		}
	}
}

func stripColour(line string) string {
	text, _, rest, found := cutColour(line)
	if !found {
		return line
	}
	var out strings.Builder
	for out.WriteString(text); found; out.WriteString(text) {
		text, _, rest, found = cutColour(rest)
	}
	return out.String()
}

// hasOwnColour reports whether a coloured line seems to hold colour sequences
// as content too. Diff programs set and reset in turn, and never inside the text.
func hasOwnColour(raw string) bool {
	var marked, coloured bool
	texts := 0
	for {
		text, codes, rest, found := cutColour(raw)
		if text = strings.TrimSpace(text); !marked && text != "" {
			marked, text = true, text[1:]
		}
		if text != "" {
			texts++
		}
		if !found {
			return texts > 1
		}
		sets := strings.Trim(codes, "0;") != ""
		if marked && sets == coloured {
			return true
		}
		coloured, raw = sets, rest
	}
}
