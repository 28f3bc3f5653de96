package safetext

import (
	"encoding/json"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"unicode"
)

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"naïve\t日本 \ufffd":                   "naïve\t日本 \ufffd",
		"a\nb\rc":                            `a\nb\rc`,
		"\x00\x1b[A\b\x7f":                   `\x00\x1b[A\x08\x7f`,
		"\x9b\u009b\xc3":                     `\x9b\u{9b}\xc3`,
		"\u202e\u2066\u2028":                 `\u{202e}\u{2066}\u{2028}`,
		"\u200b\u3164\ufe0f\U000e0041\ufeff": `\u{200b}\u{3164}\u{fe0f}\u{e0041}\u{feff}`,
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
	if got := Text("a\r\nb\n"); got != "a\\r\nb\n" {
		t.Errorf("Text gave %q", got)
	}
}

func TestNoControlCharacterPasses(t *testing.T) {
	var all strings.Builder
	for r := range rune(0x10000) {
		all.WriteRune(r)
	}
	all.WriteString("\U000e0041\U0001d173")
	encoded, _ := json.Marshal(all.String())
	for name, out := range map[string]string{"Line": Line(all.String()), "Quote": Quote(all.String()), "JSON": JSON(string(encoded))} {
		if i := strings.IndexFunc(out, func(r rune) bool { return r != '\t' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) }); i >= 0 {
			t.Errorf("%s lets %.1q through", name, out[i:])
		}
	}
	var decoded string
	if err := json.Unmarshal([]byte(JSON(string(encoded))), &decoded); err != nil || decoded != all.String() {
		t.Errorf("JSON changed the value (%v)", err)
	}
}

func TestQuote(t *testing.T) {
	for _, name := range []string{"a.txt", "naïve file", "it's"} {
		if got := Quote(name); got != name {
			t.Errorf("Quote(%q) = %s", name, got)
		}
	}
	// Git's escapes are also Go's.
	for _, name := range []string{"", " a", "a ", "a\tb", "a\nb", `"a"`, `a\nb`, "\xff1", "a\u202eb", "\x1b"} {
		if got, err := strconv.Unquote(Quote(name)); err != nil || got != name {
			t.Errorf("Quote(%q) = %s", name, Quote(name))
		}
	}
}

func TestShellWord(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("sh is not installed")
	}
	for _, word := range []string{"", "a/b.txt", "a b", "it's", "a$HOME.b", "*", "~", "a;b", `a\b`} {
		if out, err := exec.Command("sh", "-c", `set -- `+ShellWord(word)+`; printf %s "$#$1"`).Output(); err != nil || string(out) != "1"+word {
			t.Errorf("%s came back as %q (%v)", ShellWord(word), out, err)
		}
	}
}

func TestList(t *testing.T) {
	for count, want := range map[int]string{0: "", 2: "0, 0", 10: "0, 0, 0, 0, 0, 0, 0, 0, 0, 0", 12: "0, 0, 0, 0, 0, 0, 0, 0, 0, 0 and 2 more"} {
		if got := List(make([]int, count)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
