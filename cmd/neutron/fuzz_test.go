package main

import (
	"slices"
	"strings"
	"testing"
)

// However the rest is garbled, "apply --check" must not turn into an apply.
func FuzzCommandLine(f *testing.F) {
	for _, seed := range []string{"3f2a", "3f2a --wait 1s --json", "-C dir -- -x", "--wait"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		_, _ = arrange(commands(), strings.Split(rest, " "))
		line, err := arrange(commands(), append([]string{"apply", "--check"}, strings.Split(rest, " ")...))
		if err == nil && !slices.Contains(line.args, "--check") && !slices.Contains(line.args, "--help") {
			t.Fatalf("%q became %q", rest, line.args)
		}
	})
}
