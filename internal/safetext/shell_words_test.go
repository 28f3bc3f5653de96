package safetext

import (
	"slices"
	"testing"
)

func TestShellWordsReadsAShellLine(t *testing.T) {
	command := []string{"agent", "", "it's", `a "b" \c`, "$HOME `x`", "--model=big", "*", "two\nlines", "~", "日本"}
	if got, ok := ShellWords(ShellLine(command)); !ok || !slices.Equal(got, command) {
		t.Errorf("got %q, %v", got, ok)
	}
	if got, ok := ShellWords(` a\ b	"c\"\d"'e' f#~ `); !ok || !slices.Equal(got, []string{"a b", `c"\de`, "f#~"}) {
		t.Errorf("got %q, %v", got, ok)
	}
}

func TestShellWordsLeavesTheRestToAShell(t *testing.T) {
	for _, line := range []string{"a | b", "a; b", "a\nb", "a >b", "a $b", `a "$b"`, "a `b`", "a *.go", "~/a", "a #b", "A=1 b", "a 'b", `a \`} {
		if got, ok := ShellWords(line); ok {
			t.Errorf("%q became %q", line, got)
		}
	}
}
