package main

import (
	"encoding/json"
	"runtime"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMerging(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the scripts use sh and file modes")
	}
	runScripts(t, "merging", scriptCommands{
		"put": putLines, "byhand": commitLines, "offer": reviseOffer, "lines": reviseLines, "keptdraft": captureDraft,
	})
}

// captureDraft sets $RUN and $DRAFT from the last command's JSON.
func captureDraft(ts *testscript.TestScript, neg bool, args []string) {
	needArgs(ts, neg, len(args) == 0, "keptdraft")
	var kept struct{ Run, Draft string }
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &kept))
	if kept.Run == "" || kept.Draft == "" {
		ts.Fatalf("no draft was kept")
	}
	ts.Setenv("RUN", kept.Run)
	ts.Setenv("DRAFT", kept.Draft)
}
