package main

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/propose"
	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/diff"
	"github.com/neutron/neutron/refs"
)

// reviseCalls continue pipelineCalls.
var reviseCalls = []string{
	"propose -m Two --set one.txt=edit.txt --set two.txt=edit.txt", "comment $ID one.txt:1 -m Why", "narrow $ID one.txt",
	"amend $ID -m One", "refresh $ID", "refresh --all", "approve $ID --yes", "wait $ID", "withdraw $ID",
}

func TestRevising(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the scripts use sh, symlinks and file modes")
	}
	runScripts(t, "revising", scriptCommands{
		"put": putLines, "byhand": commitLines, "remote": makeRemote,
		"offer": reviseOffer, "lines": reviseLines, "remark": reviseRemark, "passoff": revisePassOff,
	})
}

// reviseOffer proposes files, each given as PATH=WORD,WORD with a word a line,
// and sets VAR to the id. Other arguments go to propose as they are.
func reviseOffer(ts *testscript.TestScript, neg bool, args []string) {
	needArgs(ts, neg, len(args) > 1, "offer VAR PATH=LINE,LINE... [FLAG...]")
	call := []string{"propose", "-m", "Change"}
	for _, arg := range args[1:] {
		path, words, isFile := strings.Cut(arg, "=")
		if !isFile {
			call = append(call, arg)
			continue
		}
		source := filepath.Join(ts.Getenv("WORK"), "offered", path)
		putLines(ts, false, append([]string{source}, strings.Split(words, ",")...))
		call = append(call, "--set", path+"="+source)
	}
	ts.Setenv(args[0], mustExec(ts, "neutron", call...))
}

// reviseLines checks that a file holds these words, one a line.
func reviseLines(ts *testscript.TestScript, neg bool, args []string) {
	needArgs(ts, neg, len(args) > 1, "lines PATH LINE...")
	if got := ts.ReadFile(args[0]); got != strings.Join(args[1:], "\n")+"\n" {
		ts.Fatalf("%s holds %q", args[0], got)
	}
}

// reviseRemark adds a note to $ID as someone whom neutron's own commands would refuse.
func reviseRemark(ts *testscript.TestScript, neg bool, args []string) {
	needArgs(ts, neg, len(args) == 3, "remark KIND KEY TEXT")
	store, a := spineArtifact(ts)
	note := refs.Note{Kind: refs.Kind(args[0]), Artifact: a.ID, Project: a.Project, Time: time.Now(), Author: "Admin <admin@example.com>", Message: args[2]}
	if note.Kind == refs.Comment {
		note.Path = a.Changes[0].Path
	}
	note, err := note.Sign(context.Background(), testrepo.Key(args[1]))
	ts.Check(err)
	ts.Check(refs.KeeperOf(store.Git()).AddNote(a, note))
}

// revisePassOff makes $ID claim to be a version of another proposal, and sets $ID anew.
func revisePassOff(ts *testscript.TestScript, neg bool, args []string) {
	needArgs(ts, neg, len(args) == 1, "passoff OLD-ID")
	store, a := spineArtifact(ts)
	a.Supersedes = artifact.ID(args[0])
	id, err := refs.KeeperOf(store.Git()).Propose(a.Manifest)
	ts.Check(err)
	ts.Setenv("ID", string(id))
}

// reviseRepo has an open proposal that changes both ends of a.txt and adds b.txt.
func reviseRepo(t *testing.T) (*testrepo.Repo, string) {
	r := testrepo.New(t)
	middle := strings.Repeat("same\n", 10)
	r.Write("a.txt", "top\n"+middle+"end\n")
	r.Write(".neutron/policy.toml", testrepo.Policy(""))
	r.Commit("Start")
	r.Check(os.WriteFile(r.Path("../new"), []byte("TOP\n"+middle+"END\n"), 0o666))
	return r, r.Run("neutron", "propose", "-m", "Shout", "--set", "a.txt=../new", "--set", "b.txt=../new")
}

func reviseCaller(r *testrepo.Repo) ops.Caller {
	return ops.Caller{Client: "test", Warn: func(text string) { r.T.Error(text) }}.In(r.Store().Git())
}

func TestNarrowToHunks(t *testing.T) {
	t.Parallel()
	r, id := reviseRepo(t)
	req := propose.NarrowRequest{Target: ops.Target{ID: id}, Hunks: map[artifact.Path][]diff.Span{"a.txt": {{OldStart: 8, OldCount: 4, NewStart: 8, NewCount: 4}}}}
	res, err := propose.Narrow.Call(t.Context(), reviseCaller(r), req)
	r.Check(err)
	r.Run("neutron", "approve", string(res.ID), "--yes", "--apply")
	if got := r.Git("diff", "--unified=0"); !strings.HasSuffix(got, "-end\n+END") || strings.Contains(got, "TOP") || r.Git("status", "--short") != " M a.txt" {
		t.Errorf("applied:\n%s", got)
	}
	if !slices.Equal(res.LeftOut, []artifact.Path{"a.txt", "b.txt"}) {
		t.Errorf("left out %q", res.LeftOut)
	}
}

// Each rival has passed the first checks, and holds in its editor until all have.
func TestOnlyOneRivalSupersedes(t *testing.T) {
	t.Parallel()
	r, id := reviseRepo(t)
	const rivals = 4
	var editing, done sync.WaitGroup
	editing.Add(rivals)
	errs := make([]error, rivals)
	for i := range rivals {
		caller := reviseCaller(r)
		done.Go(func() {
			var kept string
			_, errs[i] = propose.Amend.Call(t.Context(), caller, propose.AmendRequest{Target: ops.Target{ID: id}, Edit: func(files []string) error {
				editing.Done()
				editing.Wait()
				kept = filepath.Dir(files[0])
				return os.WriteFile(files[0], []byte{'0' + byte(i), '\n'}, 0o600)
			}})
			if _, err := os.Stat(kept); (err == nil) != (errs[i] != nil) {
				t.Errorf("rival %d got %v, and its files: %v", i, errs[i], err)
			}
			_ = os.RemoveAll(kept)
		})
	}
	done.Wait()
	if winners := slices.DeleteFunc(errs, func(err error) bool { return fault.Is(err, fault.Cancelled) }); len(winners) != 1 || winners[0] != nil {
		t.Errorf("those that were not turned away got %v", winners)
	}
	if proposals := r.Git("for-each-ref", "refs/neutron/proposals"); strings.Count(proposals, "\n") != 1 {
		t.Errorf("want the old proposal and one successor:\n%s", proposals)
	}
}

func TestWaitStopsWithItsContext(t *testing.T) {
	t.Parallel()
	r, id := reviseRepo(t)
	ctx, stop := context.WithCancel(t.Context())
	stop()
	res, err := query.Wait.Call(ctx, reviseCaller(r), query.WaitRequest{Target: ops.Target{ID: id}})
	if !fault.Is(err, fault.Cancelled) || res == nil || res.State != proposal.Pending {
		t.Errorf("got %+v, %v", res, err)
	}
}
