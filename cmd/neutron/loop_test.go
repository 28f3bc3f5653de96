package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/neutron/neutron/internal/dev/testrepo"
)

var (
	historyRepo    = flag.String("history", "", "take the first-parent history of this `repository` through the loop")
	historyCommits = flag.Int("history.commits", 100, "how many of its last commits")
	loopPairs      = flag.Int("pairs", 12, "how many random pairs of trees to take through the loop")
)

// loopFile is one entry of a generated tree.
type loopFile struct{ Mode, Content string }

type loopTree map[string]loopFile

// Few names, so that files and directories often trade places.
var loopNames = []string{"a", "b", "dir", "with space", "naïve", `q"uote`, "tab\t", "new\nline", `back\slash`, "-dash", "[*]", "x b/y"}

func loopPath(t *rapid.T) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(loopNames), 1, 3).Draw(t, "path"), "/")
}

func loopText(t *rapid.T) string {
	lines := []string{
		"one\n", "two\n", "a longer line, which makes a rename likely\n", "\n", "crlf\r\n", "\r", "-- \n", "--- a/b\n", "++ b\n",
		"@@ -1 +1 @@\n", "diff --git a/a b/a\n", "\\ No newline at end of file\n", "\ufeff", "\xff\xfe", "no end", " \t\n", "```\n",
	}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(lines), 0, 20).Draw(t, "text"), "")
}

func loopNewFile(t *rapid.T) loopFile {
	switch rapid.IntRange(0, 4).Draw(t, "kind") {
	case 0:
		return loopFile{"120000", rapid.SampledFrom([]string{"a", "dir", "../outside", ".", "no/such file"}).Draw(t, "target")}
	case 1:
		return loopFile{"100644", "\x00" + string(rapid.SliceOfN(rapid.Byte(), 0, 400).Draw(t, "bytes"))}
	case 2:
		return loopFile{"100755", loopText(t)}
	}
	return loopFile{"100644", loopText(t)}
}

// put removes whatever is in the file's way.
func (tree loopTree) put(path string, file loopFile) {
	maps.DeleteFunc(tree, func(other string, _ loopFile) bool {
		return strings.HasPrefix(other, path+"/") || strings.HasPrefix(path, other+"/")
	})
	tree[path] = file
}

func loopPair(t *rapid.T) [2]loopTree {
	before := loopTree{}
	for range rapid.IntRange(0, 12).Draw(t, "files") {
		before.put(loopPath(t), loopNewFile(t))
	}
	after := maps.Clone(before)
	for _, path := range slices.Sorted(maps.Keys(before)) {
		file := before[path]
		action := rapid.SampledFrom([]string{"edit", "rename", "copy", "delete", "replace", "chmod", "nest", "lift", "keep"}).Draw(t, "action")
		if file.Mode != "120000" && (action == "edit" || rapid.Bool().Draw(t, "edit too")) {
			at := rapid.IntRange(0, len(file.Content)).Draw(t, "at")
			file.Content = file.Content[:at] + loopText(t) + file.Content[at:]
		}
		switch action {
		case "edit":
			after.put(path, file)
		case "rename":
			delete(after, path)
			after.put(loopPath(t), file)
		case "copy":
			after.put(loopPath(t), file)
		case "delete":
			delete(after, path)
		case "replace":
			after.put(path, loopNewFile(t))
		case "chmod":
			after.put(path, loopFile{map[string]string{"100644": "100755", "100755": "100644", "120000": "100644"}[file.Mode], file.Content})
		case "nest":
			after.put(path+"/a", file)
		case "lift":
			top, _, _ := strings.Cut(path, "/")
			after.put(top, file)
		}
	}
	after.put("added", loopNewFile(t))
	return [2]loopTree{before, after}
}

// commit makes a branch that holds the tree and a policy.
func (tree loopTree) commit(r *testrepo.Repo, branch string) {
	files := maps.Clone(tree)
	files[".neutron/policy.toml"] = loopFile{"100644", testrepo.Policy("")}
	stream := "commit refs/heads/" + branch + "\ncommitter A <a@example.com> 0 +0000\ndata 0\n"
	for path, file := range files {
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(path)
		stream += fmt.Sprintf("M %s inline \"%s\"\ndata %d\n%s\n", file.Mode, quoted, len(file.Content), file.Content)
	}
	cmd := r.Command("git", "fast-import", "--quiet")
	cmd.Stdin = strings.NewReader(stream)
	r.Check(cmd.Run())
}

func TestLoopOnRandomTrees(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the trees have names and modes that Windows lacks")
	}
	t.Parallel()
	for seed := range *loopPairs {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := testrepo.New(t)
			pair := rapid.Custom(loopPair).Example(seed)
			pair[0].commit(r, "main")
			pair[1].commit(r, "want")
			r.Git("reset", "--quiet", "--hard")
			detection := [][]string{{"-M"}, {"-C", "--find-copies-harder"}, {"--no-renames"}, {"-B", "--no-renames"}}[seed%4]
			r.Git(append([]string{"diff", "--binary", "--output=../patch", "main", "want"}, detection...)...)
			defer func() {
				if patch, _ := os.ReadFile(r.Path("../patch")); t.Failed() {
					t.Logf("the patch:\n%s", patch)
				}
			}()

			id := r.Run("neutron", "propose", "-m", "Change", "--patch", "../patch")
			r.Run("neutron", "show", id)
			r.Run("neutron", "approve", id, "--yes")
			if seed%3 == 0 {
				r.Run("neutron", "apply", id, "--commit")
				r.Run("neutron", "verify", "HEAD~1..HEAD")
				if status := r.Git("status", "--porcelain"); status != "" {
					t.Errorf("left uncommitted:\n%s", status)
				}
			} else {
				r.Run("neutron", "apply", id)
			}
			r.Check(os.Remove(r.Path(".git/index"))) // so that every file is read
			r.Git("add", "--all")
			if got, want := r.Git("write-tree"), r.Git("rev-parse", "want^{tree}"); got != want {
				t.Errorf("the trees differ:\n%s", r.Git("diff", "--raw", got, want))
			}
		})
	}
}

// TestLoopOnHistory replays a real history:
//
//	go test ./cmd/neutron -run TestLoopOnHistory -v -history "$PWD"
func TestLoopOnHistory(t *testing.T) {
	if *historyRepo == "" {
		t.Skip("name a repository with -history")
	}
	source, err := filepath.Abs(*historyRepo)
	r := testrepo.New(t)
	r.Check(err)
	r.Git("fetch", "--quiet", "--no-tags", source, "HEAD:refs/heads/source")
	commits := strings.Fields(r.Git("rev-list", "--first-parent", fmt.Sprint("--max-count=", *historyCommits+1), "source"))
	previous := r.Git("mktree")
	if slices.Reverse(commits); len(commits) > *historyCommits {
		previous, commits = commits[0], commits[1:]
		r.Git("reset", "--quiet", "--hard", previous)
	}
	// The source's own policy, if it has one, stays out of it.
	const notPolicy = ":(exclude).neutron"
	r.Write(".neutron/policy.toml", testrepo.Policy(""))
	r.Commit("Add the policy")
	base := r.Git("rev-parse", "HEAD")

	start, landed := time.Now(), 0
	for _, commit := range commits {
		r.Git("diff", "--binary", "--output=../patch", previous, commit, "--", notPolicy)
		if previous = commit; r.Git("hash-object", "../patch") == r.Git("hash-object", "--stdin") {
			continue
		}
		id := r.Run("neutron", "propose", "-m", r.Git("log", "-1", "--format=%B", commit), "--patch", "../patch")
		r.Run("neutron", "approve", id, "--yes")
		r.Run("neutron", "apply", id, "--commit")
		r.Git("diff", "--exit-code", "--raw", "HEAD", commit, "--", notPolicy)
		landed++
	}
	looped := time.Since(start)
	report := r.Run("neutron", "verify", base+"..HEAD")
	verified := time.Since(start) - looped
	if got := strings.Count("\n"+report, "\nverified "); got != landed {
		t.Errorf("%d of %d commits are verified:\n%s", got, landed, report)
	}
	if status := r.Git("status", "--porcelain"); status != "" {
		t.Errorf("left uncommitted:\n%s", status)
	}
	r.Git("fsck", "--strict")
	t.Logf("%d of %d commits had changes and landed in %s (%s); verify took %s", landed, len(commits),
		looped.Round(time.Millisecond), strings.TrimSpace(r.Git("diff", "--shortstat", base, "HEAD")), verified.Round(time.Millisecond))
}
