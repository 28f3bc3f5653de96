package warn

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/neutron/neutron/internal/safetext"
)

// unseenIn finds the characters that reorder text or take no room, at most one
// of each kind a line.
func unseenIn(text string) []finding {
	var findings []finding
	var bidi, invisible bool // on this line
	previous, skipTo := rune(0), 0
	for i, r := range text {
		switch {
		case r == '\n':
			bidi, invisible = false, false
		case r < utf8.RuneSelf, i < skipTo, i == 0 && r == '\ufeff':
		case r == blackFlag:
			skipTo = i + flagLength(text[i:])
		case unicode.Is(unicode.Bidi_Control, r):
			if !bidi {
				findings = append(findings, finding{Bidi, i, fmt.Sprintf("a bidirectional control (%U), which can reorder what you read", r)})
			}
			bidi = true
		case !invisible && (safetext.Invisible(r) || unicode.In(r, unicode.Zl, unicode.Zp)):
			next, _ := utf8.DecodeRuneInString(text[i+utf8.RuneLen(r):])
			if invisible = !ordinary(previous, r, next); invisible {
				findings = append(findings, finding{Invisible, i, fmt.Sprintf("an invisible character (%U)", r)})
			}
		}
		previous = r
	}
	return findings
}

const (
	blackFlag  = '\U0001f3f4'
	nonJoiner  = '\u200c'
	joiner     = '\u200d'
	textStyle  = '\ufe0e'
	emojiStyle = '\ufe0f'
	keycap     = '\u20e3'
)

// ordinary reports whether an invisible character is part of an emoji, or of
// the spelling of a script that needs it.
func ordinary(previous, r, next rune) bool {
	switch r {
	case textStyle, emojiStyle:
		return isPictograph(previous) || next == keycap
	case joiner, nonJoiner:
		inEmoji := r == joiner && (isPictograph(previous) || previous == emojiStyle) && isPictograph(next)
		return inEmoji || unicode.In(previous, unicode.Arabic, unicode.Devanagari, unicode.Bengali, unicode.Gurmukhi, unicode.Gujarati,
			unicode.Oriya, unicode.Tamil, unicode.Telugu, unicode.Kannada, unicode.Malayalam, unicode.Sinhala)
	}
	return false
}

func isPictograph(r rune) bool {
	return r >= utf8.RuneSelf && r != utf8.RuneError && (unicode.IsSymbol(r) || r >= 0x1f000 && r <= 0x1faff || strings.ContainsRune("‼⁉ℹ〰〽", r))
}

// flagLength measures the flag of England, Scotland or Wales at the start of
// text. Any other run of tag characters can spell a hidden message.
func flagLength(text string) int {
	const tagBase, cancel = 0xe0000, "\x7f"
	for _, region := range []string{"gbeng", "gbsct", "gbwls"} {
		if flag := string(blackFlag) + strings.Map(func(r rune) rune { return tagBase + r }, region+cancel); strings.HasPrefix(text, flag) {
			return len(flag)
		}
	}
	return 0
}
