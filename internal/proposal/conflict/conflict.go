// Package conflict foresees which refreshes would fail: of a proposal onto the
// working tree, and of one proposal once another has landed. It leaves nothing in
// the repository, and merges only files that have changed on both sides.
package conflict

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/refs"
)

// Conflicts is what one proposal does not merge with.
type Conflicts struct {
	Checkout  []artifact.Path `json:"checkout,omitempty"` // a refresh fails in these
	Proposals []Rival         `json:"proposals,omitempty"`
	Unknown   string          `json:"unknown,omitempty"` // why there may be more
}

// Rival is another open proposal. Whichever of the two lands second will conflict.
type Rival struct {
	ID    artifact.ID     `json:"id"`
	Paths []artifact.Path `json:"paths"`
}

// Find returns the conflicts of open proposals. Those with a reason in stale are merged onto the working
// tree first. The others are taken as they are.
func Find(ctx context.Context, set proposal.Set, open []*refs.Artifact, stale map[artifact.ID]string) map[artifact.ID]Conflicts {
	f := &finder{set: set, isStale: func(id artifact.ID) bool { return stale[id] != "" }, plans: map[artifact.ID]*plan{}}
	defer f.close()
	plans := make([]*plan, len(open))
	for i, a := range open {
		plans[i] = f.plan(ctx, a)
	}
	for _, pair := range overlapping(plans) {
		first, second := plans[pair.first], plans[pair.second]
		if first.buildsOn(second) || second.buildsOn(first) {
			continue
		}
		switch paths, err := f.between(ctx, first, second); {
		case err != nil:
			first.Unknown, second.Unknown = err.Error(), err.Error()
		case len(paths) > 0:
			first.Proposals, second.Proposals = append(first.Proposals, Rival{second.id, paths}), append(second.Proposals, Rival{first.id, paths})
		}
	}
	found := make(map[artifact.ID]Conflicts, len(plans))
	for _, p := range plans {
		found[p.id] = p.Conflicts
	}
	return found
}

// WithCheckout returns the conflicts of one stale proposal with the working tree. It compares it with no other.
func WithCheckout(ctx context.Context, set proposal.Set, a *refs.Artifact) Conflicts {
	f := &finder{set: set, isStale: func(artifact.ID) bool { return true }, plans: map[artifact.ID]*plan{}}
	defer f.close()
	return f.plan(ctx, a).Conflicts
}

// plan is a proposal as a refresh would leave it. If that fails, its changes are as they were proposed.
type plan struct {
	id      artifact.ID
	below   *plan
	changes artifact.Changes
	Conflicts
}

func (p *plan) buildsOn(other *plan) bool {
	return p.below != nil && (p.below == other || p.below.buildsOn(other))
}

// net returns what a plan and those below it change together. A nil plan changes nothing.
func (p *plan) net() []artifact.Change {
	if p == nil {
		return nil
	}
	return worktree.Compose(p.below.net(), p.changes)
}

type finder struct {
	set     proposal.Set
	isStale func(artifact.ID) bool
	plans   map[artifact.ID]*plan

	// Each is made on first use.
	quarantine git.Quarantine
	tree       *worktree.Tree
}

func (f *finder) repo() (_ *git.Repo, err error) {
	if f.quarantine.Repo == nil {
		f.quarantine, err = f.set.Snapshot.Store().Git().NewQuarantine()
	}
	return f.quarantine.Repo, err
}

func (f *finder) close() {
	if f.quarantine.Repo != nil {
		f.quarantine.Close()
	}
}

// reader returns a reader for the working tree as it would be after some changes.
func (f *finder) reader(ctx context.Context, made []artifact.Change) (*intake.Reader, error) {
	repo, err := f.repo()
	if err == nil && f.tree == nil {
		f.tree, err = worktree.Open(ctx, repo, artifact.BindPaths)
	}
	if err != nil {
		return nil, err
	}
	tree := *f.tree // the copy shares the index, and not what it assumes
	return &intake.Reader{Repo: repo, Tree: &tree, Head: f.set.Head}, tree.Assume(ctx, made)
}

func (f *finder) plan(ctx context.Context, a *refs.Artifact) *plan {
	if known := f.plans[a.ID]; known != nil {
		return known
	}
	p := &plan{id: a.ID, changes: a.Changes}
	f.plans[a.ID] = p
	stack, _, err := f.set.ResolveBase(a)
	if n := len(stack.Waiting); err == nil && n > 0 {
		// Supersession links are unsigned, and can make a cycle.
		if below := f.plan(ctx, stack.Waiting[n-1]); below != p && !below.buildsOn(p) {
			p.below = below
		}
	}
	if err == nil && f.isStale(a.ID) {
		err = f.refresh(ctx, p)
	}
	if conflicts, ok := errors.AsType[intake.Conflicts](err); ok {
		p.Checkout = conflicts
	} else if errors.Is(err, intake.ErrNoChange) {
		p.changes = nil
	} else if err != nil {
		p.Unknown = err.Error()
	}
	return p
}

// refresh merges a plan's changes onto the working tree, if that has changed any of their files.
func (f *finder) refresh(ctx context.Context, p *plan) error {
	reader, err := f.reader(ctx, p.below.net())
	if err != nil {
		return err
	}
	if modified, err := reader.Tree.ModifiedPaths(ctx, p.changes); err != nil || len(modified) == 0 {
		return err
	}
	changes, err := reader.Replay(ctx, intake.DeltasOf(p.changes))
	if err == nil {
		p.changes = changes
	}
	return err
}

type pair struct{ first, second int }

// overlapping returns the pairs of plans that change the same path, or one a path below the other's.
func overlapping(plans []*plan) []pair {
	changedBy := map[artifact.Path][]int{}
	for i, p := range plans {
		for _, change := range p.changes {
			changedBy[change.Path] = append(changedBy[change.Path], i)
		}
	}
	pairs := map[pair]bool{}
	for path, these := range changedBy {
		others := these
		for dir := range path.Parents() {
			others = append(slices.Clip(others), changedBy[dir]...)
		}
		for _, i := range these {
			for _, j := range others {
				if i != j {
					pairs[pair{min(i, j), max(i, j)}] = true
				}
			}
		}
	}
	return slices.SortedFunc(maps.Keys(pairs), func(a, b pair) int { return cmp.Or(a.first-b.first, a.second-b.second) })
}

// between returns the paths in which two plans conflict.
func (f *finder) between(ctx context.Context, first, second *plan) ([]artifact.Path, error) {
	repo, err := f.repo()
	if err != nil {
		return nil, err
	}
	var paths []artifact.Path
	mayBeRenamed := false
	for _, ours := range first.changes {
		theirs, shared := second.changes.Change(ours.Path)
		if !shared {
			continue
		}
		if clash, err := collide(ctx, repo, ours, theirs); err != nil {
			return nil, err
		} else if clash {
			paths, mayBeRenamed = append(paths, ours.Path), mayBeRenamed || !ours.After.Exists() || !theirs.After.Exists()
		} else if !ours.After.Exists() && !theirs.After.Exists() {
			mayBeRenamed = true // perhaps to two names
		}
	}
	if mayBeRenamed && repo.Root != "" {
		reader, err := f.reader(ctx, worktree.Compose(second.below.net(), first.net()))
		if err != nil {
			return nil, err
		}
		if paths, err = reader.Conflicts(ctx, intake.DeltasOf(second.changes)); err != nil {
			return nil, err
		}
		paths = slices.DeleteFunc(paths, func(path artifact.Path) bool { return slices.Contains(second.Checkout, path) })
	}
	paths = slices.Concat(paths, inTheWay(first.changes, second.changes), inTheWay(second.changes, first.changes))
	return slices.Compact(slices.Sorted(slices.Values(paths))), nil
}

// collide reports whether one change to a file merges onto what the other starts from, and not onto what it
// leaves. Two changes that start too far apart for either to merge are not each other's problem.
func collide(ctx context.Context, repo *git.Repo, a, b artifact.Change) (bool, error) {
	merge := func(change artifact.Change, onto artifact.Content) error {
		_, err := repo.MergeFile(ctx, git.EntryOf(change.Before), git.EntryOf(onto), git.EntryOf(change.After))
		return err
	}
	for _, order := range [][2]artifact.Change{{a, b}, {b, a}} {
		first, second := order[0], order[1]
		err := merge(second, first.Before)
		if errors.Is(err, git.ErrConflict) {
			continue
		} else if err == nil {
			err = merge(second, first.After)
		}
		if errors.Is(err, git.ErrConflict) {
			return true, nil
		}
		return false, err
	}
	return false, nil
}

// inTheWay returns the paths where some changes leave a file, and others need a directory.
func inTheWay(files, others artifact.Changes) (paths []artifact.Path) {
	for _, change := range others {
		for dir := range change.Path.Parents() {
			if file, found := files.Change(dir); found && file.After.Exists() && change.After.Exists() {
				paths = append(paths, dir)
			}
		}
	}
	return paths
}
