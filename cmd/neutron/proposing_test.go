//go:build unix

package main

import (
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestProposing(t *testing.T)       { runScripts(t, "proposing", proposingCommands()) }
func TestCheckoutStories(t *testing.T) { runScripts(t, "checkouts", proposingCommands()) }

// proposingCommands are for exact bytes, which they take with Go's escapes.
func proposingCommands() scriptCommands {
	unescape := func(ts *testscript.TestScript, text string) string {
		text, err := strconv.Unquote(`"` + text + `"`)
		ts.Check(err)
		return text
	}
	return scriptCommands{
		"put": func(ts *testscript.TestScript, neg bool, args []string) {
			needArgs(ts, neg, len(args) == 2, "put FILE BYTES")
			ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(unescape(ts, args[1])), 0o666))
		},
		"holds": func(ts *testscript.TestScript, neg bool, args []string) {
			needArgs(ts, neg, len(args) == 2, "holds FILE|stdout BYTES")
			if got, want := ts.ReadFile(args[0]), unescape(ts, args[1]); got != want {
				ts.Fatalf("%s holds %q, want %q", args[0], got, want)
			}
		},
		"gitstatus": func(ts *testscript.TestScript, neg bool, args []string) {
			needArgs(ts, neg, len(args) == 1, "gitstatus PORCELAIN")
			mustExec(ts, "git", "status", "--porcelain", "--untracked-files=all")
			if got, want := ts.ReadFile("stdout"), unescape(ts, args[0]); got != want {
				ts.Fatalf("git status says %q, want %q", got, want)
			}
		},
		// byhand is "land" with git making the commit, and it verifies that.
		"byhand": func(ts *testscript.TestScript, neg bool, args []string) {
			needArgs(ts, neg, len(args) > 0, "byhand PROPOSE-ARGS...")
			id := mustExec(ts, "neutron", append([]string{"propose", "-m", "Change"}, args...)...)
			mustExec(ts, "neutron", "approve", id, "--yes", "--apply")
			mustExec(ts, "git", "add", "--all", "--sparse")
			mustExec(ts, "git", "commit", "--quiet", "--message", "By hand")
			mustExec(ts, "neutron", "verify", "HEAD~1..HEAD")
		},
		// unprivileged makes, if it can, a program that runs its arguments so that
		// permissions bind them even as root.
		"unprivileged": func(ts *testscript.TestScript, neg bool, args []string) {
			needArgs(ts, neg, len(args) == 1, "unprivileged FILE")
			wrapper := "env"
			if os.Getuid() == 0 {
				wrapper = "setpriv --bounding-set=-dac_override --inh-caps=-dac_override"
			}
			if exec.Command("sh", "-c", wrapper+" true").Run() == nil {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte("exec "+wrapper+` "$@"`), 0o755))
			}
		},
	}
}
