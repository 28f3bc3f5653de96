package verify

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// step is a landing.Step with its records loaded.
type step struct {
	links  []link
	merged bool // it applies by a three-way merge, or under another name
	noop   bool // the content already has its change
}

func (s step) path() artifact.Path { return s.links[0].landsAt }

// exactSteps makes a step of each link of a chain.
func exactSteps(chain []link) []step {
	steps := make([]step, len(chain))
	for i, l := range chain {
		steps[i] = step{links: chain[i : i+1], merged: l.via != nil}
	}
	return steps
}

func linksOf(steps []step) (links []link) {
	for _, s := range steps {
		links = append(links, s.links...)
	}
	return links
}

// treeChange is how one tree differs from another.
type treeChange struct {
	repo   *git.Repo
	before artifact.ObjectID // a tree
	deltas []git.Delta       // in order of their paths
	time   time.Time         // receipts that were made near this time are tried first
	// resultCounts counts how many commits of the range put each file at each path.
	resultCounts map[git.File]int
}

// deltaAt returns both trees' entries at a path, even if they are equal.
func (c treeChange) deltaAt(path artifact.Path) (git.Delta, error) {
	if i, found := slices.BinarySearchFunc(c.deltas, path, comparePath); found {
		return c.deltas[i], nil
	}
	entry, err := c.repo.FileAt(c.before, path)
	return git.Delta{Path: path, Before: entry, After: entry}, err
}

func (c treeChange) touches(path artifact.Path) bool {
	_, found := slices.BinarySearchFunc(c.deltas, path, comparePath)
	return found
}

func comparePath(d git.Delta, path artifact.Path) int { return cmp.Compare(d.Path, path) }

// inOrderToExplain puts the policy first, since it applies to the rest, and then the
// deletions, since the steps for a renamed file also explain its new path.
func inOrderToExplain(deltas []git.Delta) []git.Delta {
	rank := func(d git.Delta) int {
		switch {
		case d.Path == PolicyPath:
			return 0
		case !d.After.Exists():
			return 1
		}
		return 2
	}
	deltas = slices.Clone(deltas)
	slices.SortStableFunc(deltas, func(a, b git.Delta) int { return rank(a) - rank(b) })
	return deltas
}

// explain finds steps that lead from delta.Before to delta.After: exact receipts if there
// are any, and otherwise carried ones. If there are none, the error is unusable.
func (r *storeReader) explain(ctx context.Context, change treeChange, delta git.Delta, usable linkFilter) ([]step, error) {
	if delta.Before == delta.After {
		return nil, nil
	}
	steps, reason := r.explainExactly(ctx, change, delta, usable)
	if !isUnusable(reason) {
		return steps, reason
	}
	search := r.carry
	if !delta.After.Exists() {
		search = r.explainRename
	} else if !delta.Before.Exists() {
		search = r.explainCreation
	}
	steps, err := search(ctx, change, delta, usable)
	if isUnusable(err) {
		err = firstReason(reason, err)
	}
	return steps, err
}

// explainExactly returns the steps of findExactChain, with one exception. If the chain
// reverts edits and then deletes the file, and that deletion is part of a rename that kept
// the edits, it returns the rename.
func (r *storeReader) explainExactly(ctx context.Context, change treeChange, delta git.Delta, usable linkFilter) ([]step, error) {
	chain, err := r.findExactChain(delta, change.resultCounts[git.File{Path: delta.Path, Entry: delta.After}] > 1, usable)
	if err != nil || len(chain) == 1 || delta.After.Exists() {
		return exactSteps(chain), err
	}
	if steps, err := r.tryRename(ctx, change, delta.Before, chain[len(chain)-1], usable); err == nil && len(steps) == 1 {
		return steps, nil
	} else if err := ignoreUnusable(err); err != nil {
		return nil, err
	}
	return exactSteps(chain), nil
}

// explainCreation finds a receipt that creates a file, and edits carried onto that,
// which may have been approved under the file's former name.
func (r *storeReader) explainCreation(ctx context.Context, change treeChange, delta git.Delta, usable linkFilter) ([]step, error) {
	var reason error
	for _, creation := range r.linksAt(delta.Path).byBefore[git.Entry{}] {
		if err := usable(creation); isUnusable(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		rest, err := r.carry(ctx, change, git.Delta{Path: delta.Path, Before: creation.after(), After: delta.After}, usable)
		if !isUnusable(err) {
			return append(exactSteps([]link{creation}), rest...), err
		}
		reason = firstReason(reason, err)
	}
	return nil, firstReason(reason)
}

// explainRename finds a receipt that renames a deleted file, though it was edited
// after the rename was approved. The steps lead to the content at the new path.
func (r *storeReader) explainRename(ctx context.Context, change treeChange, delta git.Delta, usable linkFilter) ([]step, error) {
	var reason error
	for _, deletion := range r.linksAt(delta.Path).loaded {
		if deletion.After.Exists() {
			continue
		}
		steps, err := r.tryRename(ctx, change, delta.Before, deletion, usable)
		if !isUnusable(err) {
			return steps, err
		}
		reason = firstReason(reason, err)
	}
	return nil, firstReason(reason)
}

func (r *storeReader) tryRename(ctx context.Context, change treeChange, current git.Entry, deletion link, usable linkFilter) ([]step, error) {
	renames, err := r.renamesOf(deletion.records)
	if err != nil || renames[deletion.Path] == "" {
		return nil, orNoMatch(err)
	}
	creation, _ := deletion.linkTo(renames[deletion.Path])
	creation.renamedFrom = deletion.Path
	target, err := change.deltaAt(creation.Path)
	if err != nil || target.Before.Exists() {
		return nil, orNoMatch(err)
	}
	if _, err := usable.all([]link{deletion, creation}); err != nil {
		return nil, err
	}
	if target.Before, err = r.tryMerge(ctx, deletion.before(), current, creation); err != nil {
		return nil, err
	}
	onward := r.explain
	if !target.After.Exists() {
		onward = r.explainRename
	}
	rest, err := onward(ctx, change, target, usable.only(func(l link) bool { return l.ID != creation.ID }))
	return append([]step{{links: []link{creation}, merged: true}}, rest...), err
}
