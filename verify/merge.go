package verify

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
)

// ownChanges returns how merge i differs from what git makes of its parents. A
// path that git could not be trusted with always counts, from the first parent's
// content, and comes with the reason.
func (w *walk) ownChanges(ctx context.Context, i int, actual []git.Delta) ([]git.Delta, map[artifact.Path]string, error) {
	parents := w.commits[i].Parents
	auto, err := w.remerge(ctx, w.commits[i])
	if err != nil {
		return nil, nil, err
	}
	if slices.ContainsFunc(auto.Changes, func(d git.Delta) bool { return d.Path == PolicyPath }) && !slices.Contains(auto.Conflicts, PolicyPath) {
		if w.judgedBy[i], err = w.mergedPolicy(ctx, parents); err != nil {
			return nil, nil, err
		}
	}
	smuggled, err := w.smuggledByRename(w.judgedBy[i], parents, auto.Changes)
	if err != nil {
		return nil, nil, err
	}
	own, conflicts := map[artifact.Path]git.Delta{}, map[artifact.Path]string{}
	for _, path := range smuggled {
		conflicts[path], own[path] = "the merge follows a rename from a path that needs less approval", git.Delta{Path: path}
	}
	for _, path := range auto.Conflicts {
		conflicts[path], own[path] = "a conflict was resolved by hand", git.Delta{Path: path}
	}
	for _, delta := range auto.Changes {
		if conflicts[delta.Path] != "" {
			own[delta.Path] = git.Delta{Path: delta.Path, Before: delta.Before, After: delta.Before}
			continue
		}
		own[delta.Path] = git.Delta{Path: delta.Path, Before: delta.After, After: delta.Before}
	}
	for _, delta := range actual {
		if merged, changed := own[delta.Path]; changed && conflicts[delta.Path] == "" {
			delta.Before = merged.Before
		}
		own[delta.Path] = delta
	}
	maps.DeleteFunc(own, func(path artifact.Path, d git.Delta) bool { return d.Before == d.After && conflicts[path] == "" })
	return slices.SortedFunc(maps.Values(own), func(a, b git.Delta) int { return cmp.Compare(a.Path, b.Path) }), conflicts, nil
}

func (w *walk) remerge(ctx context.Context, merge git.Commit) (*git.Remerge, error) {
	if auto := w.remerged[merge.ID]; auto != nil {
		return auto, nil
	}
	auto, err := w.repo.Remerge(ctx, merge.Parents)
	if err != nil {
		return nil, err
	}
	return &auto, nil
}

// mergedPolicy joins what each parent's history has done to the policy.
func (w *walk) mergedPolicy(ctx context.Context, parents []artifact.ObjectID) (*Policy, error) {
	policy := w.policyAfter(parents[0])
	for _, parent := range parents[1:] {
		fork, err := w.repo.ForkPoint(parents[0], parent)
		if err != nil {
			return nil, err
		}
		policy, err = w.amend(ctx, policy, git.Delta{Before: w.policyAfter(fork).entry(), After: w.policyAfter(parent).entry()})
		if err := ignoreUnusable(err); err != nil {
			return nil, err
		}
	}
	return policy, nil
}

// amend returns the policy in force after a verified change to the file. Where
// the branch started from another version, only the change itself counts: an old
// branch must not bring back a key that the base has removed.
func (w *walk) amend(ctx context.Context, current *Policy, delta git.Delta) (*Policy, error) {
	err := current.checkSuccessor(w.repo, delta.After)
	if fault.Is(err, fault.InvalidInput) || fault.Is(err, fault.LimitExceeded) {
		return current, unusable{err.Error()}
	} else if err != nil {
		return current, err
	}
	delta.Before.Mode, delta.After.Mode = artifact.Regular, artifact.Regular
	if delta.Before.ID == "" || w.frozen {
		return current, nil
	}
	merged, err := w.repo.MergeFile(ctx, delta.Before, current.entry(), delta.After)
	var next *Policy
	switch {
	case errors.Is(err, git.ErrConflict), errors.Is(err, git.ErrBadObject), err == nil && merged.ID == current.Blob:
		return current, nil
	case err != nil:
		return current, err
	case merged.Data != nil:
		next, _ = ParsePolicy(merged.Data)
	default:
		next, _ = readPolicy(w.repo, merged.Entry)
	}
	// Two changes that make no valid policy together leave the old one in force.
	return cmp.Or(next, current), nil
}

func (p *Policy) entry() git.Entry { return git.Entry{Mode: artifact.Regular, ID: p.Blob} }
