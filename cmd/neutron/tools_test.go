package main

import (
	"runtime"
	"testing"
)

func TestTools(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the scripts use sh, symlinks and file modes")
	}
	runScripts(t, "tools", scriptCommands{"put": putLines, "offer": reviseOffer, "lines": reviseLines})
}
