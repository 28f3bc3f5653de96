//go:build unix

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/neutron/neutron/internal/dev/testrepo"
)

var (
	kills    = flag.Int("kills", 8, "how many applies TestKilledAtRandom kills")
	killSeed = flag.Uint64("kill-seed", 1, "the seed of its delays")
)

// childrenOf returns a process's children, where the system tells cheaply.
func childrenOf(pid int) (children []int) {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, name := range stats {
		stat, _ := os.ReadFile(name)
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) > 1 && fields[1] == strconv.Itoa(pid) {
			child, _ := strconv.Atoi(filepath.Base(filepath.Dir(name)))
			children = append(children, child)
		}
	}
	return children
}

// checkedOut returns the working tree's files and directories.
func checkedOut(r *testrepo.Repo) map[string]string {
	files := map[string]string{}
	r.Check(filepath.WalkDir(r.Dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == ".git" {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err == nil {
			data, _ := os.ReadFile(name)
			files[name] = fmt.Sprint(info.Mode(), string(data))
		}
		return err
	}))
	return files
}

// changeOf300 approves 200 edits, 50 deletions and 50 additions.
func changeOf300(t *testing.T) (r *testrepo.Repo, id string) {
	r = projectWith(t, "")
	name := func(i int) string { return fmt.Sprintf("d%d/f%d", i/10, i) }
	for i := range 250 {
		r.Write(name(i), strings.Repeat(fmt.Sprintln("old", i), 20))
	}
	r.Commit("Add files")
	for i := range 300 {
		if i < 50 {
			r.Check(os.Remove(r.Path(name(i))))
		} else {
			r.Write(name(i), strings.Repeat(fmt.Sprintln("newer", i), 20))
		}
	}
	r.Commit("Change them")
	changed := r.Git("rev-parse", "HEAD")
	r.Git("reset", "--quiet", "--hard", "HEAD~1")
	id = r.Run("neutron", "propose", "--from", changed)
	r.Run("neutron", "approve", id, "--yes")
	r.Git("repack", "-adq") // fewer files to copy
	return r, id
}

func TestKilledAtRandom(t *testing.T) {
	t.Parallel()
	r, id := changeOf300(t)
	prepared := filepath.Join(t.TempDir(), "copy")
	r.Check(os.CopyFS(prepared, os.DirFS(r.Dir)))
	reset := func() { // at the same path, which the approval names
		r.Check(os.RemoveAll(r.Dir))
		r.Check(os.CopyFS(r.Dir, os.DirFS(prepared)))
	}
	reset()
	before, started := checkedOut(r), time.Now()
	r.Run("neutron", "apply", id)
	span, after := time.Since(started), checkedOut(r)

	random, tally := rand.New(rand.NewPCG(*killSeed, 0)), map[string]int{}
	for killed := 0; killed < *kills; {
		reset()
		cmd := r.Command("neutron", "apply", id)
		r.Check(cmd.Start())
		delay := time.Duration(random.Float64() * float64(span))
		// The writes take little of the time, so half the kills come soon after the first.
		if killed%4 >= 2 {
			awaitRemoval(r.Path("d0/f0"))
			delay /= 20
		}
		time.Sleep(delay)
		victims := []int{cmd.Process.Pid}
		if killed%2 == 1 {
			_ = cmd.Process.Signal(syscall.SIGSTOP) // so that it starts and reaps no more
			victims = append(childrenOf(cmd.Process.Pid), victims...)
		}
		for _, pid := range victims {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		if err := cmd.Wait(); err == nil { // too late; the span follows the machine's load
			span -= span / 5
			continue
		} else if cmd.ProcessState.Exited() {
			t.Fatalf("the apply failed by itself: %v", err)
		}
		killed, span = killed+1, span+span/50
		if now := checkedOut(r); !maps.Equal(now, before) && !maps.Equal(now, after) {
			tally["half written before recovery"]++
		}
		recovered := answerOf(r.Command("neutron", "--json", "recover", "--wait", "1m"))
		now := checkedOut(r)
		applied := maps.Equal(now, after)
		if !recovered.OK || !applied && !maps.Equal(now, before) {
			t.Fatalf("kill %d left a torn tree; recover said %+v", killed, recovered)
		}
		expectNoLeftovers(r)
		standing := answerOf(r.Command("neutron", "--json", "status", id))
		want := "approved"
		if applied {
			want = "applied"
		} else if recovered.Status == "rolled-back" {
			want = "pending"
		}
		if standing.State != want || standing.Status == "unfinished" || recovered.ID != "" && applied != (recovered.Status == "applied") {
			t.Fatalf("kill %d: applied is %v, recover said %+v, and status %+v", killed, applied, recovered, standing)
		}
		if want != "approved" {
			if again := answerOf(r.Command("neutron", "--json", "apply", id)); again.Error.Code != "approval-consumed" {
				t.Fatalf("kill %d: a second apply said %+v", killed, again)
			}
		}
		tally["ended "+want]++
		tally["children killed"] += len(victims) - 1
		tally["stale locks removed"] += len(recovered.Locks)
	}
	t.Logf("%d kills, none torn: %v", *kills, tally)
}

func awaitRemoval(name string) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if _, err := os.Lstat(name); err != nil {
			return
		}
	}
}

func expectNoLeftovers(r *testrepo.Repo) {
	r.Check(filepath.WalkDir(r.Path(".git"), func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // git may be removing a temporary file
		}
		if n := entry.Name(); strings.HasSuffix(n, ".lock") || strings.HasSuffix(n, ".new") || strings.HasPrefix(n, "journal") || n == "staging" {
			return fmt.Errorf("%s is left over", name)
		}
		return nil
	}))
}

func TestSixteenRaceForOneApproval(t *testing.T) {
	t.Parallel()
	r := projectWith(t, "")
	link := filepath.Join(t.TempDir(), "link")
	r.Check(os.Symlink(r.Dir, link))
	id := approveFile(r, "new")
	answers := make([]jsonAnswer, 16)
	var racers sync.WaitGroup
	for i := range answers {
		cmd := r.Command("neutron", "--json", "-C", []string{r.Dir, link}[i%2], "apply", id, "--wait", []string{"0s", "1m"}[i/2%2])
		racers.Go(func() { answers[i] = answerOf(cmd) })
	}
	racers.Wait()
	winners := 0
	for _, answer := range answers {
		switch code := answer.Error.Code; {
		case answer.OK:
			winners++
		case answer.Status != "untouched" || code != "approval-consumed" && code != "approval-claimed" && code != "transaction-conflict":
			t.Errorf("a loser said %+v", answer)
		}
	}
	records := r.Git("log", "--format=%s", "refs/neutron/applied")
	if winners != 1 || strings.Count(records, "\n") != 1 || r.Git("status", "--porcelain") != "?? new" {
		t.Errorf("%d winners, and the ledger has\n%s", winners, records)
	}
	if events := strings.Count(r.Run("neutron", "--json", "log"), `"operation":"apply"`); events != len(answers) {
		t.Errorf("the audit log has %d applies", events)
	}
}

func TestWorktreesApplyBesideGC(t *testing.T) {
	t.Parallel()
	r := projectWith(t, "bind = \"paths\"\n")
	linked := *r
	linked.Dir = filepath.Join(t.TempDir(), "linked")
	r.Git("worktree", "add", "--quiet", linked.Dir)
	const each = 5
	var applies [2][]*exec.Cmd
	for i, tree := range []*testrepo.Repo{r, &linked} {
		for n := range each {
			applies[i] = append(applies[i], tree.Command("neutron", "--json", "apply", approveFile(tree, fmt.Sprint("file", i, n))))
		}
	}
	var appliers, cleaners sync.WaitGroup
	done := make(chan struct{})
	for _, args := range [][]string{{"gc", "--quiet"}, {"pack-refs", "--all"}} {
		cleaners.Go(func() {
			for {
				_ = r.Command("git", args...).Run() // they may refuse each other
				select {
				case <-done:
					return
				case <-time.After(5 * time.Millisecond):
				}
			}
		})
	}
	for _, queue := range applies {
		appliers.Go(func() {
			for _, cmd := range queue {
				if answer := answerOf(cmd); !answer.OK {
					t.Errorf("an apply said %+v", answer)
				}
			}
		})
	}
	appliers.Wait()
	close(done)
	cleaners.Wait()
	for what, got := range map[string]int{
		"receipts":     strings.Count(r.Git("log", "--format=%s", "refs/neutron/applied"), "receipt of"),
		"applied":      strings.Count(r.Run("neutron", "--json", "list", "--all"), `"state":"applied"`),
		"audit events": strings.Count(r.Run("neutron", "--json", "log"), `"operation":"apply"`),
	} {
		if got != 2*each {
			t.Errorf("%d %s, want %d", got, what, 2*each)
		}
	}
	r.Git("fsck", "--strict")
	r.Run("neutron", "doctor")
	linked.Run("neutron", "doctor")
}

// jsonAnswer is what these tests read of a command's JSON.
type jsonAnswer struct {
	OK                bool
	ID, State, Status string
	Locks             []string `json:"removed_locks"`
	Error             struct{ Code, Message, Hint string }
}

// answerOf runs a command. Output that is no JSON, such as a panic's, becomes
// an error with no code.
func answerOf(cmd *exec.Cmd) (answer jsonAnswer) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, _ := cmd.Output()
	if err := json.Unmarshal(out, &answer); err != nil {
		answer.Error.Message = string(out) + stderr.String()
	}
	return answer
}

func projectWith(t *testing.T, policy string) *testrepo.Repo {
	r := testrepo.New(t)
	r.Write(".neutron/policy.toml", testrepo.Policy(policy))
	r.Commit("Start")
	return r
}

func proposeFile(r *testrepo.Repo, path string) string {
	source := filepath.Join(r.T.TempDir(), "content")
	r.Check(os.WriteFile(source, []byte(path+"\n"), 0o666))
	return r.Run("neutron", "propose", "-m", "Add "+path, "--set", path+"="+source)
}

func approveFile(r *testrepo.Repo, path string) string {
	id := proposeFile(r, path)
	r.Run("neutron", "approve", id, "--yes")
	return id
}
