package verify

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/sys/parallel"
)

// readWholeHistory reads a range whose base has no policy. The first commit that has one is
// the root of trust: it and its ancestors are not checked. All other commits are, including
// side branches that forked before it.
func (w *walk) readWholeHistory(ctx context.Context) error {
	var outline []git.Outline
	var group errgroup.Group
	if w.repo.Shallow { // ReadRange detects truncated history, and OutlineRange does not
		if _, err := w.repo.ReadRange(ctx, w.base, w.head); err != nil {
			return err
		}
	}
	group.Go(func() (err error) { outline, err = w.repo.OutlineRange(ctx, w.base, w.head); return err })
	group.Go(func() error { return w.findRoot(ctx) })
	if err := group.Wait(); err != nil {
		return err
	}
	trusted := make([]bool, len(outline))
	for i, commit := range slices.Backward(outline) {
		trusted[i] = trusted[i] || commit.ID == w.root
		if trusted[i] {
			for _, parent := range commit.Parents {
				trusted[parent] = true
			}
		}
	}
	var later []artifact.ObjectID
	w.trustedCommits = make([]CommitReport, 0, len(outline))
	for i, commit := range outline {
		switch {
		case !trusted[i]:
			later = append(later, commit.ID)
		case commit.ID == w.root:
			w.trustedCommits = append(w.trustedCommits, CommitReport{Commit: commit.ID, Subject: commit.Subject, Verdict: RootOfTrust})
		default:
			w.trustedCommits = append(w.trustedCommits, CommitReport{Commit: commit.ID, Subject: commit.Subject, Verdict: BeforePolicy})
		}
	}
	commits, err := parallel.Map(ctx, later, w.repo.ReadCommit)
	if err != nil {
		return err
	}
	for _, commit := range commits {
		w.add(commit)
	}
	// The outline lists each first-parent commit right after the commits that it merges.
	line := w.firstParentLine()
	for i := 1; i < len(line); i++ {
		for _, n := range w.nodes[line[i-1].index+1 : line[i].index+1] {
			n.previousTip = line[i-1]
		}
	}
	return nil
}

// findRoot finds the oldest commit with a policy. It searches all of history, since one
// commit may have deleted the policy and a later one added another.
func (w *walk) findRoot(ctx context.Context) error {
	ids, err := w.repo.Commits(ctx, w.base, w.head, PolicyPath)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if w.basePolicy, err = PolicyAt(w.snap.Store(), id); err != nil || w.basePolicy != nil {
			w.root = id
			return err
		}
	}
	return fault.New(fault.NotInitialized, "neither the base nor any commit of the range has %s", PolicyPath).
		Next("run 'neutron init', or choose a range that has the policy")
}

// firstParentLine returns the head's first-parent history after the root, oldest first.
func (w *walk) firstParentLine() []*node {
	afterRoot := make([]bool, len(w.nodes))
	for _, n := range w.nodes {
		afterRoot[n.index] = slices.ContainsFunc(n.Parents, func(id artifact.ObjectID) bool {
			return id == w.root || w.byID[id] != nil && afterRoot[w.byID[id].index]
		})
	}
	var line []*node
	for n := w.byID[w.head]; n != nil && afterRoot[n.index]; n = w.byID[n.firstParent()] {
		line = append(line, n)
	}
	slices.Reverse(line)
	return line
}
