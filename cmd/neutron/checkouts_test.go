//go:build unix

package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/neutron/neutron/internal/fault"
)

// checkoutKind makes a checkout that holds a/one.txt, a/two.txt and a/three.txt.
type checkoutKind struct {
	name    string
	prepare func(*proposer)
	onDisk  func(text string) string // how a file in a/ is written there, if not as it is
}

func startCheckout(p *proposer, more ...string) {
	p.start(append([]string{"a/one.txt", "one\n", "a/two.txt", "two\n", "a/three.txt", "three\n", "b/far.txt", "far\n"}, more...)...)
}

// afterGit starts a checkout and runs git commands in it.
func afterGit(commands ...string) func(*proposer) {
	return func(p *proposer) {
		startCheckout(p)
		for _, command := range commands {
			p.Git(strings.Fields(command)...)
		}
	}
}

func withNewGit(prepare func(*proposer)) func(*proposer) {
	return func(p *proposer) { p.useNewGit(); prepare(p) }
}

func clonedWith(options ...string) func(*proposer) {
	return func(p *proposer) {
		startCheckout(p)
		p.Write("b/far.txt", "further\n")
		p.Commit("Second")
		p.Git("config", "uploadpack.allowFilter", "true")
		source := "file://" + p.Dir
		if slices.Contains(options, "--shared") {
			source = p.Dir
		}
		p.Git(slices.Concat([]string{"clone", "--quiet"}, options, []string{source, p.beside("clone")})...)
		p.Dir = p.beside("clone")
	}
}

// checkedOutAgain has git write a/ under the settings that now hold.
func checkedOutAgain(prepare func(*proposer)) func(*proposer) {
	return func(p *proposer) {
		prepare(p)
		p.Check(os.RemoveAll(p.Path("a")))
		p.Git("checkout", "--quiet", "--", "a")
	}
}

func withAttributes(line string, commands ...string) func(*proposer) {
	return checkedOutAgain(func(p *proposer) {
		startCheckout(p)
		p.Write(".gitattributes", line+"\n")
		p.Git("add", ".gitattributes")
		p.Git("commit", "--quiet", "--message", "Attributes")
		for _, command := range commands {
			p.Git(strings.Fields(command)...)
		}
	})
}

func withCRLF(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

var checkoutKinds = []checkoutKind{
	{name: "plain", prepare: afterGit()},
	{name: "linked worktree", prepare: func(p *proposer) {
		afterGit("worktree add --quiet ../linked")(p)
		p.Dir = p.beside("linked")
	}},
	{name: "worktree of a bare repository", prepare: func(p *proposer) {
		afterGit("clone --quiet --bare . ../bare.git", "-C ../bare.git worktree add --quiet ../linked")(p)
		p.Dir = p.beside("linked")
	}},
	{name: "inside a submodule", prepare: func(p *proposer) {
		afterGit("init --quiet ../super", "-C ../super -c protocol.file.allow=always submodule --quiet add ../repo lib")(p)
		p.Dir = p.beside("super/lib")
	}},
	{name: "with a submodule and a nested repository", prepare: func(p *proposer) {
		afterGit("clone --quiet . ../lib", "-c protocol.file.allow=always submodule --quiet add ../lib lib",
			"commit --quiet --message Submodule", "clone --quiet . nested", "config submodule.recurse true")(p)
	}},
	{name: "sparse", prepare: afterGit("sparse-checkout set --cone a")},
	{name: "sparse index", prepare: withNewGit(afterGit("sparse-checkout set --cone --sparse-index a"))},
	{name: "sparse, with attributes off the disk", onDisk: withCRLF,
		prepare: withAttributes("*.txt text eol=crlf", "sparse-checkout set --no-cone /a/")},
	{name: "shallow", prepare: clonedWith("--depth=1")},
	{name: "partial", prepare: clonedWith("--filter=blob:none")},
	{name: "treeless", prepare: clonedWith("--filter=tree:0")},
	{name: "shared", prepare: clonedWith("--shared")},
	{name: "index v4", prepare: afterGit("update-index --index-version 4")},
	{name: "split index", prepare: afterGit("config core.splitIndex true", "update-index --split-index")},
	{name: "manyFiles", prepare: withNewGit(afterGit("config feature.manyFiles true", "update-index --index-version 4 --untracked-cache"))},
	{name: "fsmonitor", prepare: func(p *proposer) {
		hook := p.save("monitor", "#!/bin/sh\nprintf 'token\\0/\\0'\n") // anything may have changed
		p.Check(os.Chmod(hook, 0o755))
		afterGit("config core.fsmonitor "+hook, "update-index --fsmonitor", "status")(p)
	}},
	{name: "reftable", prepare: withNewGit(clonedWith("--ref-format=reftable"))},
	{name: "autocrlf", prepare: checkedOutAgain(afterGit("config core.autocrlf true")), onDisk: withCRLF},
	{name: "eol", prepare: withAttributes("a/* eol=crlf"), onDisk: withCRLF},
	{name: "working-tree-encoding", prepare: withAttributes("a/* working-tree-encoding=UTF-16LE"),
		onDisk: func(text string) string { return savedAsUTF16(text, false) }},
	{name: "filter", onDisk: strings.ToUpper, prepare: checkedOutAgain(func(p *proposer) {
		p.Git("config", "filter.shout.smudge", "tr a-z A-Z")
		p.Git("config", "filter.shout.clean", "tr A-Z a-z")
		startCheckout(p, ".gitattributes", "a/* filter=shout\n")
	})},
	{name: "no file modes", prepare: func(p *proposer) {
		afterGit("config core.fileMode false")(p)
		p.Check(os.Chmod(p.Path("a/one.txt"), 0o755))
		p.Check(os.Chmod(p.Path("a/three.txt"), 0o755))
	}},
	{name: "no symlinks", prepare: checkedOutAgain(func(p *proposer) {
		p.Write("a/one.txt", "")
		p.Check(os.Symlink("one.txt", p.Path("a/link")))
		afterGit("config core.symlinks false")(p)
	})},
	{name: "detached", prepare: afterGit("checkout --quiet --detach")},
	{name: "unborn", prepare: func(p *proposer) {
		p.wantRefusal(p.ask("propose", "-m", "Early", "--take"), fault.NotInitialized, "")
		for _, name := range []string{"one", "two", "three"} {
			p.Write("a/"+name+".txt", name+"\n")
		}
		p.Run("neutron", "init")
		p.land(p.propose("--take").ID)
	}},
	{name: "config includes", onDisk: withCRLF, prepare: checkedOutAgain(func(p *proposer) {
		inner := p.save("inner", "[core]\n\tautocrlf = true\n")
		afterGit("config include.path " + p.save("outer", "[includeIf \"onbranch:main\"]\n\tpath = "+inner+"\n"))(p)
	})},
	{name: "GIT_DIR and GIT_INDEX_FILE", prepare: func(p *proposer) {
		startCheckout(p)
		p.Check(os.Rename(p.Path(".git/index"), p.Path(".git/other-index")))
		p.Env = append(p.Env, "GIT_DIR=.git", "GIT_INDEX_FILE=.git/other-index")
	}},
	{name: "separate work tree", prepare: func(p *proposer) {
		startCheckout(p)
		p.Check(os.Rename(p.Path(".git"), p.beside("store.git")))
		p.Env = append(p.Env, "GIT_DIR=../store.git", "GIT_WORK_TREE=.")
	}},
}

// TestCheckouts takes two changes through the loop in each kind of checkout:
// a patch that apply commits, and taken edits that git commits.
func TestCheckouts(t *testing.T) {
	t.Parallel()
	for _, kind := range checkoutKinds {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			p := newProposer(t)
			kind.prepare(p)
			onDisk := kind.onDisk
			if onDisk == nil {
				onDisk = func(text string) string { return text }
			}
			add := func(args ...string) { p.Run(p.git, append([]string{"add"}, args...)...) }
			status, tracked := p.Git("status", "--porcelain", "--untracked-files=all"), p.Git("ls-tree", "-r", "--name-only", "HEAD")

			p.Write("a/two.txt", onDisk("two, edited\n"))
			id := p.propose("--patch", p.save("change.patch", "--- a/a/one.txt\n+++ b/a/one.txt\n@@ -1 +1,2 @@\n one\n+more\n"+
				"--- /dev/null\n+++ b/a/new.txt\n@@ -0,0 +1 @@\n+new\n")).ID
			p.Run("neutron", "approve", id, "--yes")

			before, err := os.Stat(p.Path("a/three.txt"))
			p.Check(err)
			p.Write("a/three.txt", onDisk("there\n"))
			p.Check(os.Chtimes(p.Path("a/three.txt"), before.ModTime(), before.ModTime()))
			p.wantRefusal(p.ask("apply", id), fault.ProjectStateMismatch, "a/three.txt")

			// None of these is an edit.
			p.Write("a/three.txt", onDisk("three\n"))
			p.Check(os.Chtimes(p.Path("a/one.txt"), time.Time{}, time.Now().Add(-time.Hour)))
			add("a/two.txt")
			p.Run("neutron", "apply", id, "--check")
			p.Git("commit", "--quiet", "--message", "By hand")
			p.Run("neutron", "apply", id, "--commit")
			p.wantFile("a/one.txt", onDisk("one\nmore\n"))
			p.wantFile("a/new.txt", onDisk("new\n"))
			p.wantStatus(status)

			p.Write("a/three.txt", onDisk("three, taken\n"))
			p.Check(os.Remove(p.Path("a/new.txt")))
			id = p.propose("--take").ID
			p.wantFile("a/three.txt", onDisk("three\n"))
			p.wantStatus(status)
			p.Run("neutron", "approve", id, "--yes", "--apply")
			p.wantFile("a/three.txt", onDisk("three, taken\n"))
			add("--all", "a")
			p.Git("commit", "--quiet", "--message", "With git")

			p.Run("neutron", "verify", "HEAD~2..HEAD")
			if got := p.Git("show", "HEAD:a/one.txt", "HEAD:a/three.txt"); got != "one\nmore\nthree, taken" {
				t.Errorf("the commit holds %q", got)
			}
			if got := p.Git("ls-tree", "-r", "--name-only", "HEAD"); got != tracked {
				t.Errorf("the commit has the files %q, want %q", got, tracked)
			}
		})
	}
}
