//go:build unix

package main

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/neutron/neutron/internal/proposal/facts"
	"github.com/neutron/neutron/verify"
)

var storeFormat = flag.String("store-format", "", "make the missing testdata/stored/`VERSION`/repository.tar.gz")

// privateSrv is set for a test process that has a /srv of its own.
const privateSrv = "NEUTRON_TEST_PRIVATE_SRV"

func TestStoredMoved(t *testing.T) {
	t.Parallel()
	runStored(t, "*", "moved")
	runStored(t, "*", "rolled-back")
}

func TestStoredInPlace(t *testing.T) {
	t.Parallel()
	withPrivateSrv(t, func() { runStored(t, "*", "in-place") })
}

func TestStoredMake(t *testing.T) {
	if *storeFormat == "" {
		t.Skip("runs only with -store-format")
	}
	withPrivateSrv(t, func() { runStored(t, *storeFormat, "make") })
}

// runStored runs a script of each format version that matches a pattern.
// $STORED names the version's archive.
func runStored(t *testing.T, versions, script string) {
	if _, err := exec.LookPath("tar"); err != nil {
		t.Skip("tar is not installed")
	}
	files, _ := filepath.Glob(filepath.Join("..", "..", "testdata", "stored", versions, script+".txtar"))
	if len(files) == 0 {
		t.Fatalf("there is no testdata/stored/%s/%s.txtar", versions, script)
	}
	for _, file := range files {
		params := scriptParams(scriptCommands{
			"interfere": interfere, "recall": recall, "said": feedbackSaid, "keptdraft": captureDraft, "markread": markAsRead,
		})
		params.Files = []string{file}
		params.Setup = func(env *testscript.Env) error {
			archive, err := filepath.Abs(filepath.Join(filepath.Dir(file), "repository.tar.gz"))
			if err != nil {
				return err
			}
			env.Setenv("STORED", archive)
			return setUpScript(env)
		}
		t.Run(filepath.Base(filepath.Dir(file))+" "+script, func(t *testing.T) { testscript.Run(t, params) })
	}
}

// recall sets the variables that a file lists as NAME=VALUE.
func recall(ts *testscript.TestScript, neg bool, args []string) {
	needArgs(ts, neg, len(args) == 1, "recall FILE")
	for pair := range strings.FieldsSeq(ts.ReadFile(args[0])) {
		name, value, _ := strings.Cut(pair, "=")
		ts.Setenv(name, value)
	}
}

// markAsRead records what a terminal would: that a person has read $ID.
func markAsRead(ts *testscript.TestScript, neg bool, args []string) {
	needArgs(ts, neg, len(args) == 1, "markread PRINCIPAL")
	store, a := spineArtifact(ts)
	ts.Check(facts.Of(store.Git()).SetRead(a.ID, verify.Principal(args[0])))
}

// withPrivateSrv runs body in a second process of this test, in which /srv is
// empty and seen by nobody else. An approval names its checkout's real path, so
// only there is the stored one good. A user namespace needs no privileges.
func withPrivateSrv(t *testing.T, body func()) {
	if os.Getenv(privateSrv) != "" {
		body()
		return
	}
	inside := func(args ...string) *exec.Cmd {
		const mount = `mount -t tmpfs tmpfs /srv && exec "$@"`
		return exec.Command("unshare", append([]string{"--map-root-user", "--mount", "sh", "-c", mount, "sh"}, args...)...)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	here, _ := os.Getwd()
	if out, err := inside("ls", self, here, os.TempDir()).CombinedOutput(); err != nil {
		t.Skipf("needs Linux with user namespaces, and no files of the test in /srv: %v\n%s", err, out)
	}
	cmd := inside(self, "-test.v", "-test.run=^"+t.Name()+"$", "-store-format="+*storeFormat)
	cmd.Env = append(os.Environ(), privateSrv+"=1")
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("%v\n%s", err, out)
	}
}
