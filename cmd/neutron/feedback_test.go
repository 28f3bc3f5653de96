package main

import (
	"encoding/json"
	"runtime"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
)

func TestFeedback(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the scripts use sh")
	}
	runScripts(t, "feedback", scriptCommands{
		"byhand": commitLines, "remote": makeRemote, "offer": reviseOffer, "remark": reviseRemark, "said": feedbackSaid,
	})
}

// feedbackSaid runs a command that signs a note, and sets VAR to the note's short id.
func feedbackSaid(ts *testscript.TestScript, neg bool, args []string) {
	needArgs(ts, neg, len(args) > 1, "said VAR ARGS...")
	var res ops.Noted
	ts.Check(json.Unmarshal([]byte(mustExec(ts, "neutron", append([]string{"--json"}, args[1:]...)...)), &res))
	ts.Setenv(args[0], proposal.FeedbackID(res.Note.Digest).Short())
}
