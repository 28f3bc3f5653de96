package artifact

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/neutron/neutron/internal/fault"
)

func codeOf(err error) fault.Code {
	if err == nil {
		return ""
	}
	return fault.From(err).Code
}

func TestParsePath(t *testing.T) {
	longest := strings.Repeat(strings.Repeat("n", 255)+"/", 15) + strings.Repeat("n", 255)
	for code, paths := range map[fault.Code][]string{
		"": {
			"a", "a/b.txt", ".gitignore", ".github/x", "x.git", "git", "..a", "a..", "-", " ", "a:b", `a\b`,
			"new\nline", "\xff", "nai\u0308ve", longest,
		},
		fault.ContainmentFailed: {
			"", ".", "..", "/a", `\a`, "C:/a", `c:\a`, "a/", "a//b", "./a", "a/./b", "../a", "a/../b", `a\..\b`, "a\x00b",
			".git", ".git/config", "a/.git/config", ".GIT", ".git.", ".git . ", ".git::$INDEX_ALLOCATION/x", "GIT~1/x", "git~1. ",
			`a\.git\x`, ".g\u200cit", "\ufeff.git", ".gıt",
		},
		fault.LimitExceeded: {strings.Repeat("n", 256), strings.Repeat("é", 128), "a/" + longest[1:]},
	} {
		for _, text := range paths {
			path, err := ParsePath(text)
			if codeOf(err) != code || err == nil && string(path) != text {
				t.Errorf("ParsePath(%.40q) = %.40q, %v; want the code %q", text, path, err, code)
			}
		}
	}
}

func TestPathParts(t *testing.T) {
	if got := slices.Collect(Path("a/b/c").Parents()); !slices.Equal(got, []Path{"a", "a/b"}) {
		t.Errorf("the parents are %q", got)
	}
	for other, want := range map[Path]bool{"a/b": true, "a/b/c": true, "a": false, "ab": false, "b/a": false} {
		if Path("a").Holds(other) != want {
			t.Errorf("a holds %s: want %v", other, want)
		}
	}
	for path, want := range map[Path][2]string{"a": {"", "a"}, "a/b/c": {"a/b", "c"}} {
		if dir, name := path.Split(); string(dir) != want[0] || name != want[1] {
			t.Errorf("%s splits into %q and %q", path, dir, name)
		}
	}
}

func TestPathInJSON(t *testing.T) {
	for path, want := range map[Path]string{"naïve": `"naïve"`, "a\nb": `"a\nb"`, "\xff": `"\"\\377\""`, `"\377"`: `"\"\\\"\\\\377\\\"\""`} {
		if got, err := json.Marshal(path); string(got) != want {
			t.Errorf("%s gives %s (%v), want %s", path, got, err, want)
		}
	}
}
