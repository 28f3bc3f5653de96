package decide

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// describeRange makes the manifest from the commits alone, so that people who
// attest the same range in different clones sign the same artifact.
func describeRange(ctx context.Context, store *refs.Store, policy *verify.Policy, text string) (*artifact.Manifest, error) {
	repo := store.Git()
	text, err := orAheadOfUpstream(repo, text)
	if err != nil {
		return nil, err
	}
	target, base, head, err := netRange(repo, text)
	if err != nil {
		return nil, err
	}
	deltas, err := mergedChange(ctx, repo, target, head)
	if err != nil {
		return nil, err
	} else if deltas != nil {
		base = target
	}
	commits, err := repo.ReadRange(ctx, base, head)
	if err == nil && deltas == nil {
		deltas, err = repo.DiffCommits(base, head)
	}
	switch {
	case err != nil && repo.Shallow:
		return nil, fault.New(fault.HistoryIncomplete, "this shallow clone lacks part of the range: %w", err).Next("run 'git fetch --unshallow'")
	case err != nil:
		return nil, err
	case len(deltas) == 0:
		return nil, fault.New(fault.InvalidInput, "the range %q changes nothing", text).Next("give BASE..HEAD, with the branch that will take the commits as BASE")
	case len(deltas) > artifact.MaxChanges:
		return nil, make(artifact.Changes, len(deltas)).CheckLimits()
	}
	last := commits[len(commits)-1]
	m := &artifact.Manifest{
		Project: policy.Project, Checkout: anywhere, Proposer: cmp.Or(last.Author, "unknown"),
		Time: time.Unix(min(max(last.Time.Unix(), 0), 1<<33), 0),
		Bind: artifact.BindCommits, Base: base, Head: head, Message: attestMessage(commits),
	}
	for _, delta := range deltas {
		change := artifact.Change{Path: delta.Path}
		if change.Before, err = repo.ContentOf(delta.Before); err == nil {
			change.After, err = repo.ContentOf(delta.After)
		}
		if err != nil {
			return nil, err
		}
		m.Changes = append(m.Changes, change)
	}
	return m, cmp.Or(m.Validate(), policy.CheckPolicyChange(store, m.Changes))
}

// orAheadOfUpstream gives the range to use when the user names none.
func orAheadOfUpstream(repo *git.Repo, text string) (string, error) {
	if text != "" {
		return text, nil
	}
	const hint = "name the commits, as in 'neutron attest origin/main..HEAD'"
	upstream, err := repo.Resolve("@{upstream}")
	if err != nil {
		return "", fault.From(err).Next(hint)
	} else if upstream == "" {
		return "", fault.New(fault.InvalidInput, "%s has no upstream to compare with", repo.Branch().BranchName()).Next(hint)
	}
	head, err := repo.Head()
	if err != nil {
		return "", err
	}
	if behind, err := repo.IsAncestor(head.ID, upstream); err != nil {
		return "", err
	} else if behind {
		return "", fault.New(fault.InvalidInput, "%s is not ahead of its upstream", repo.Branch().BranchName()).Next(hint)
	}
	return "@{upstream}..HEAD", nil
}

// netRange returns where the commits leave their target, as a pull request does. A
// single commit has no target.
func netRange(repo *git.Repo, text string) (target, base, head artifact.ObjectID, err error) {
	left, right, isRange := git.CutRange(text)
	if head, err = repo.NeedCommit(right); err != nil {
		return "", "", "", err
	}
	if !isRange {
		commit, err := repo.ReadCommit(head)
		if err != nil || len(commit.Parents) == 0 {
			return "", "", head, err
		}
		return "", commit.Parents[0], head, nil
	}
	if target, err = repo.NeedCommit(left); err == nil {
		base, err = repo.ForkPoint(target, head)
	}
	return target, base, head, err
}

// mergedChange returns what merging head would change in the target, if they have
// several merge bases and no conflict. The change from any one of those would also
// hold work that the target has already.
func mergedChange(ctx context.Context, repo *git.Repo, target, head artifact.ObjectID) ([]git.Delta, error) {
	if target == "" {
		return nil, nil
	}
	if bases, err := repo.MergeBases(target, head); len(bases) < 2 {
		return nil, err
	}
	merge, blobs, err := repo.MergeInto(ctx, target, head)
	if err != nil || len(merge.Conflicts) > 0 {
		return nil, err
	}
	batch := repo.NewBatch()
	for _, data := range blobs {
		batch.Blob(data)
	}
	return merge.Changes, repo.StoreObjects(batch)
}

func attestMessage(commits []git.Commit) string {
	const listed, width = 100, 200
	subject := func(c git.Commit) string { return c.Subject()[:min(len(c.Subject()), width)] }
	lines := []string{"Attest: " + subject(commits[len(commits)-1]), ""}
	for _, commit := range commits[:min(len(commits), listed)] {
		lines = append(lines, commit.ID.Short()+" "+subject(commit))
	}
	if len(commits) > listed {
		lines = append(lines, fmt.Sprintf("and %d more commits", len(commits)-listed))
	}
	return strings.Join(lines, "\n")
}
