// Package replay rewrites the recent part of a real history as if it had had a
// policy all along. The benchmark and the pull-request test share it.
package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/neutron/neutron/verify"
)

// Git runs git in a repository and returns its output. It does not return if
// git fails.
type Git func(stdin string, args ...string) string

// WithPolicy creates a branch that has head's commit graph, with the policy
// added to the trees of base..head, of the commits that those fork from, and of
// everything in between. Older commits keep their ids.
func WithPolicy(git Git, branch, base, head, policy string) {
	commits, parents := withDescendants(git, head, needPolicy(git, base, head))
	details := git(strings.Join(commits, "\n"), "log", "--stdin", "--no-walk=unsorted", "-z", "--date=raw",
		"--format=%T%x00author %an <%ae> %ad%ncommitter %cn <%ce> %cd%x00%B")
	fields := strings.Split(details, "\x00")

	var stream strings.Builder
	marks := map[string]string{}
	for i, commit := range commits {
		tree, people, message := fields[3*i], fields[3*i+1], fields[3*i+2]
		marks[commit] = fmt.Sprint(":", i+1)
		fmt.Fprintf(&stream, "reset refs/heads/%[1]s\ncommit refs/heads/%[1]s\nmark %s\n%s\ndata %d\n%s\n", branch, marks[commit], people, len(message), message)
		keyword := "from"
		for _, parent := range parents[commit] {
			fmt.Fprintln(&stream, keyword, cmp.Or(marks[parent], parent))
			keyword = "merge"
		}
		fmt.Fprintf(&stream, "M 040000 %s \"\"\nM 100644 inline %s\ndata %d\n%s\n", tree, verify.PolicyPath, len(policy), policy)
	}
	git(stream.String(), "fast-import", "--quiet")
}

// needPolicy returns the commits of base..head, their parents and the merge
// bases of its merges. A diff or a merge among those then never sees the policy
// as a change.
func needPolicy(git Git, base, head string) map[string]bool {
	needed := map[string]bool{}
	for line := range strings.Lines(git("", "rev-list", "--parents", base+".."+head)) {
		ids := strings.Fields(line)
		if parents := ids[1:]; len(parents) > 1 {
			ids = append(ids, mergeBases(git, parents)...)
		}
		for _, id := range ids {
			needed[id] = true
		}
	}
	return needed
}

// mergeBases uses rev-parse, because merge-base fails on unrelated histories.
func mergeBases(git Git, parents []string) []string {
	args := []string{"rev-parse"}
	for _, other := range parents[1:] {
		args = append(args, parents[0]+"..."+other)
	}
	return strings.Fields(strings.ReplaceAll(git("", args...), "^", ""))
}

// withDescendants lists the given commits and their descendants up to head,
// parents first.
func withDescendants(git Git, head string, given map[string]bool) (commits []string, parents map[string][]string) {
	parents = map[string][]string{}
	listed := func(id string) bool {
		_, ok := parents[id]
		return ok
	}
	for line := range strings.Lines(git("", "rev-list", "--parents", "--topo-order", "--reverse", head)) {
		if ids := strings.Fields(line); given[ids[0]] || slices.ContainsFunc(ids[1:], listed) {
			commits, parents[ids[0]] = append(commits, ids[0]), ids[1:]
		}
	}
	return commits, parents
}
