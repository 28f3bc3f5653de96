package main

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestLanding(t *testing.T) {
	runScripts(t, "landing", scriptCommands{"edit": proposeEdit, "signatures": countSignatures})
}

// proposeEdit proposes that one word of a file be replaced, and sets a variable to the id,
// and the same with _ after it to its short form.
func proposeEdit(ts *testscript.TestScript, neg bool, args []string) {
	needArgs(ts, neg, len(args) >= 4, "edit VAR FILE OLD NEW [PROPOSE-ARGS...]")
	copied := ts.MkAbs("../edited")
	ts.Check(os.WriteFile(copied, []byte(strings.Replace(ts.ReadFile(args[1]), args[2], args[3], 1)), 0o666))
	id := mustExec(ts, "neutron", append([]string{"propose", "-m", "Change " + args[0], "--set", args[1] + "=" + copied}, args[4:]...)...)
	ts.Setenv(args[0], id)
	ts.Setenv(args[0]+"_", id[:12])
}

// countSignatures requires that the store has so many approvals and receipts, used or not.
func countSignatures(ts *testscript.TestScript, neg bool, args []string) {
	needArgs(ts, neg, len(args) == 2, "signatures APPROVALS RECEIPTS")
	for i, kind := range []struct{ ref, header string }{{"approvals", "approval"}, {"applied", "receipt"}} {
		ref, count := "refs/neutron/"+kind.ref, 0
		if mustExec(ts, "git", "for-each-ref", ref) != "" {
			count = strings.Count(mustExec(ts, "git", "grep", "-h", "^neutron ", ref)+"\n", "neutron "+kind.header+" 1\n")
		}
		if strconv.Itoa(count) != args[i] {
			ts.Fatalf("the store has %d %ss, want %s", count, kind.header, args[i])
		}
	}
}
