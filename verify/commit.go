package verify

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/verify/internal/landing"
)

// policyFor returns the policy that commit n inherits from a parent. If the parent landed
// before n did, that is the policy of the branch's tip when n landed.
func (w *walk) policyFor(n *node, parent artifact.ObjectID) *Policy {
	from := w.byID[parent]
	if from == nil || n.previousTip != nil && from.index <= n.previousTip.index {
		from = n.previousTip
	}
	if from == nil || from.childPolicy == nil {
		return w.basePolicy
	}
	return from.childPolicy
}

// errInAttestedRun ends the check of a commit that turns out to be in an attested run.
var errInAttestedRun = errors.New("the commit is in an attested run")

// checkCommit gives commit n its verdict.
func (w *walk) checkCommit(ctx context.Context, n *node) error {
	n.report.Verdict, n.policy = Ungoverned, w.policyFor(n, n.firstParent())
	parent, err := w.graph.Commit(n.firstParent())
	if err != nil {
		return err
	}
	change := treeChange{w.repo, parent.Tree, n.changes, n.Time, w.resultCounts}
	var conflicts map[artifact.Path]string
	if n.isMerge() {
		n.report.Verdict = CleanMerge
		if change.deltas, conflicts, err = w.remergeDiff(ctx, n); err != nil {
			return err
		}
	}
	n.childPolicy = n.policy
	explained := map[artifact.Path]bool{}
	for _, delta := range inOrderToExplain(change.deltas) {
		if !n.policy.Governs(delta.Path) || !n.childPolicy.Governs(delta.Path) || explained[delta.Path] {
			continue
		}
		steps, err := w.explainAndSpend(ctx, n, change, delta, conflicts[delta.Path] != "")
		for _, s := range steps {
			explained[s.path()] = true
		}
		switch {
		case errors.Is(err, errInAttestedRun):
			return nil
		case err == nil:
		case !isUnusable(err):
			return err
		case conflicts[delta.Path] != "":
			n.report.fail(delta.Path, conflicts[delta.Path])
		case n.isMerge():
			n.report.fail(delta.Path, "the merge makes a change of its own: "+err.Error())
		default:
			n.report.fail(delta.Path, err.Error())
		}
	}
	if !n.failed() {
		return nil
	}
	slices.SortStableFunc(n.report.Failures, func(a, b Failure) int { return cmp.Compare(a.Path, b.Path) })
	return w.runs.findRun(ctx, n)
}

// explainAndSpend finds the receipts for one change of commit n, and marks them as used.
func (w *walk) explainAndSpend(ctx context.Context, n *node, change treeChange, delta git.Delta, conflict bool) ([]step, error) {
	// A receipt for a conflict describes the change from the first parent only. If the base is
	// on the other side, the resolution could drop the base's changes unseen.
	if delta.Before == delta.After || conflict && w.root == "" && !w.baseHistory.log.containsBase(n.firstParent()) {
		return nil, landing.NoReceipt
	}
	steps, err := w.bestSteps(ctx, n, change, delta)
	if errors.Is(err, landing.NoReceipt) {
		return nil, w.mismatchReason(n, delta)
	} else if err != nil {
		return nil, err
	}
	if err := w.checkDigests(steps); err != nil {
		return nil, err
	}
	if delta.Path == PolicyPath {
		if n.childPolicy, err = w.policyAfter(ctx, n, n.policy, delta, steps); err != nil {
			return nil, err
		}
	}
	w.markUsed(n, steps)
	n.report.citeSteps(steps)
	return steps, nil
}

// filterFor returns the filter for the links that commit n may use.
func (w *walk) filterFor(ctx context.Context, n *node) linkFilter {
	return func(l link) error {
		// A squash may contain both a policy change and changes approved under the new policy.
		if err := w.validateLink(n.policy, l); err != nil && (n.childPolicy == nil || w.validateLink(n.childPolicy, l) != nil) {
			return err
		}
		if w.predates(n, l.records) {
			return unusable(l.ID.Short() + " was applied only after this commit")
		}
		_, err := w.checkUnspent(ctx, l, n)
		return err
	}
}

// validateLink returns an unusable error unless the policy lets l land at l.landsAt.
func (r *storeReader) validateLink(policy *Policy, l link) error {
	if l.renamedFrom != "" && !policy.requiresAsMuch(l.renamedFrom, l.landsAt) {
		return unusable("it has edits from " + l.renamedFrom.String() + ", which needs less approval")
	}
	for _, id := range l.via {
		if err := r.validate(policy, r.loaded[id], ""); err != nil {
			return err
		}
	}
	return r.validate(policy, l.records, l.landsAt)
}

// bestSteps explains one change of commit n. It tries every exact match before any merge,
// and prefers receipts whose changes are all in the range.
func (w *walk) bestSteps(ctx context.Context, n *node, change treeChange, delta git.Delta) ([]step, error) {
	usable := w.filterFor(ctx, n)
	unattested := usable.only(func(l link) bool { return !l.isAttested() })
	for _, usable := range []linkFilter{usable.only(w.hasWholeReceipt), unattested} {
		if steps, err := w.explainExactly(ctx, change, delta, usable); !isUnusable(err) {
			return steps, err
		}
	}
	if err := w.runs.findSignedRun(ctx, n); err != nil {
		return nil, err
	} else if n.run != nil {
		return nil, errInAttestedRun
	}
	if steps, err := w.explain(ctx, change, delta, unattested); !isUnusable(err) {
		return steps, err
	}
	return w.explain(ctx, change, delta, usable)
}

// mismatchReason says why no receipt matches a change. It names a receipt only if the
// commit message cites it, or the commit has most of its change.
func (w *walk) mismatchReason(n *node, delta git.Delta) error {
	if delta.Before.Mode == artifact.Submodule || delta.After.Mode == artifact.Submodule {
		return unusable("no attestation covers this submodule change")
	}
	for _, l := range w.linksAt(delta.Path).byBefore[delta.Before] {
		if l.After.Object == delta.After.ID {
			return unusable("the mode differs from what " + l.ID.Short() + " approved")
		}
		approved, err := w.pairDiffIfPresent(l)
		if err != nil {
			return err
		}
		actual, err := w.diffPairs(delta.Before, delta.After)
		if err != nil {
			return err
		}
		if added, kept := approved.added(actual); strings.Contains(n.Message, string(l.ID)) || l.isEdit() && 3*kept > 2*added {
			return unusable("the content differs from what " + l.ID.Short() + " approved")
		}
	}
	return landing.NoReceipt
}

// checkDigests compares the blobs with the BLAKE3 digests that were signed. The search
// matched only Git's object ids, and SHA-1 ids can collide.
func (r *storeReader) checkDigests(steps []step) error {
	for i, s := range steps {
		last := s.links[len(s.links)-1]
		var signed []artifact.Content
		if s.merged {
			signed = []artifact.Content{s.links[0].Before, last.After}
		} else if i == len(steps)-1 || steps[i+1].merged {
			signed = []artifact.Content{last.After}
		}
		for _, content := range signed {
			if stored, err := r.content(git.EntryOf(content)); err != nil {
				return err
			} else if stored != content {
				return unusable("the content differs from what " + last.ID.Short() + " approved")
			}
		}
	}
	return nil
}
