//go:build unix

package main

import (
	"strings"
	"testing"
)

func TestPatchAtATerminalStaysText(t *testing.T) {
	r, id := proposalForPTY(t, "\x1b]0;title\x07\r\n")
	screen := startAtPTY(r, "show", id, "--patch").wantExit(0, `\x1b`, "shown as escapes")
	if strings.Contains(screen, "\x1b]") {
		t.Errorf("the content reached the terminal: %q", screen)
	}
}
