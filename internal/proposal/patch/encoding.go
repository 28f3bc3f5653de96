package patch

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/neutron/neutron/internal/sys/bom"
)

// decode returns the patch in UTF-8, without a byte order mark.
func decode(text span, repairs *repairLog) (span, error) {
	head := text.scan()
	start := string(head.read(0))
	if bom.Has(start) {
		repairs.add("dropped the byte order mark at the start of the patch")
		text.from = int64(len(bom.Mark))
	}
	if !hasUTF16Mark(start) {
		return text, head.err
	}
	decoder := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder()
	data, err := io.ReadAll(decoder.Reader(io.NewSectionReader(text.src, 0, text.to)))
	if err != nil {
		return span{}, fmt.Errorf("read the patch: %w", err)
	}
	// The decoder writes U+FFFD for invalid input, and that must not end up in a file.
	if bytes.Contains(data, []byte("\uFFFD")) {
		return span{}, invalid("the patch is not valid UTF-16, or holds the replacement character U+FFFD").Next(hintUTF8)
	}
	repairs.add("read the patch as UTF-16")
	return span{src: bytes.NewReader(data), to: int64(len(data))}, nil
}

func hasUTF16Mark(text string) bool {
	return strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff")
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
