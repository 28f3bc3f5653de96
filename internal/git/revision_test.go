package git_test

import (
	"strings"
	"testing"

	"github.com/neutron/neutron/internal/dev/testrepo"
)

func TestNameWithOneMeaningResolvesAsInGit(t *testing.T) {
	t.Parallel()
	r := testrepo.New(t)
	for _, name := range []string{"one", "two", "three"} {
		r.Write(name, name)
		r.Commit("Add " + name)
	}
	r.Git("tag", "--annotate", "--message", "Release", "v1", "HEAD~2")
	r.Git("tag", "tree", "HEAD^{tree}")
	r.Git("branch", "cafe", "HEAD~1")
	r.Git("branch", "main2/below", "HEAD~1")
	r.Git("remote", "add", "origin", r.Dir)
	r.Git("fetch", "--quiet", "origin")
	r.Git("remote", "set-head", "origin", "main")
	r.Git("switch", "--quiet", "cafe")
	r.Git("switch", "--quiet", "main")
	r.Git("branch", "--set-upstream-to", "origin/cafe")
	r.Git("config", "push.default", "current")
	r.Git("update-ref", "ORIG_HEAD", "HEAD~1")
	r.Git("worktree", "add", "--quiet", "--detach", r.Path("linked"), "HEAD~2")
	id := r.Git("rev-parse", "HEAD~1")
	repo := r.Store().Git()
	for _, revision := range []string{
		"HEAD", "@", "@~1", "HEAD^", "HEAD@{1}", "@{1}", "ORIG_HEAD", "ORIG_HEAD~1", "FETCH_HEAD", "MERGE_HEAD", "worktrees/linked/HEAD",
		"main", "heads/main", "refs/heads/main^^", "main@{1}", "main@{99}", "main^{/two}", "main~9", "main:one", "main2", "ma*", "cafe",
		"v1", "v1^{}", "tags/v1", "tree", "origin", "origin/main~1", "remotes/origin/cafe",
		"@{u}", "@{UPSTREAM}~1", "HEAD@{u}", "main@{upstream}", "cafe@{u}", "@{push}", "@{-1}", "@{-1}~1", "@{-9}",
		id, id + "~1", id[:7], strings.ToUpper(id[:9]), r.Git("rev-parse", "v1"), r.Git("rev-parse", "--short", "v1"), r.Git("describe"),
		strings.Repeat("1", 40), id + "0", "nothing", "", "--all",
	} {
		out, _ := r.Command("git", "rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}").Output()
		if got, err := repo.Resolve(revision); err != nil || string(got) != strings.TrimSpace(string(out)) {
			t.Errorf("%q resolves to %q (%v), and in git to %q", revision, got, err, out)
		}
	}
	for revision, want := range map[string]string{":/Add two": id, "^main": ""} {
		if got, err := repo.Resolve(revision); err != nil || string(got) != want {
			t.Errorf("%q resolves to %q (%v), want %q", revision, got, err, want)
		}
	}
}
