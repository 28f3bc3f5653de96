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

// policyFor returns the policy that a parent leaves to commit n. A parent that had
// landed already leaves that of the branch's tip, however old it is itself.
func (w *walk) policyFor(n *node, parent artifact.ObjectID) *Policy {
	from := w.byID[parent]
	if from == nil || n.landsOn != nil && from.at <= n.landsOn.at {
		from = n.landsOn
	}
	if from == nil || from.leaves == nil {
		return w.initial
	}
	return from.leaves
}

// errCovered ends the judgment of a commit that turns out to be in an attested run.
var errCovered = errors.New("the commit is in an attested run")

// judge gives commit n its verdict.
func (w *walk) judge(ctx context.Context, n *node) error {
	n.report.Verdict, n.judgedBy = Ungoverned, w.policyFor(n, n.firstParent())
	parent, err := w.graph.Commit(n.firstParent())
	if err != nil {
		return err
	}
	change := treeChange{w.repo, parent.Tree, n.changes, n.Time, w.results}
	var conflicts map[artifact.Path]string
	if n.isMerge() {
		n.report.Verdict = CleanMerge
		if change.deltas, conflicts, err = w.ownChanges(ctx, n); err != nil {
			return err
		}
	}
	n.leaves = n.judgedBy
	explained := map[artifact.Path]bool{}
	for _, delta := range inOrderToExplain(change.deltas) {
		if !n.judgedBy.Governs(delta.Path) || !n.leaves.Governs(delta.Path) || explained[delta.Path] {
			continue
		}
		steps, err := w.spend(ctx, n, change, delta, conflicts[delta.Path] != "")
		for _, s := range steps {
			explained[s.path()] = true
		}
		switch {
		case errors.Is(err, errCovered):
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
	return w.runs.cover(ctx, n)
}

// spend uses up receipts on one change of commit n.
func (w *walk) spend(ctx context.Context, n *node, change treeChange, delta git.Delta, conflict bool) ([]step, error) {
	// A receipt that starts from the first parent says nothing of the other side of
	// a conflict, so the base must not be on that side.
	if delta.Before == delta.After || conflict && w.root == "" && !w.past.windows.containsBase(n.firstParent()) {
		return nil, landing.NoReceipt
	}
	steps, err := w.bestSteps(ctx, n, change, delta)
	if errors.Is(err, landing.NoReceipt) {
		return nil, w.nearMiss(n, delta)
	} else if err != nil {
		return nil, err
	}
	if err := w.confirm(steps); err != nil {
		return nil, err
	}
	if delta.Path == PolicyPath {
		if n.leaves, err = w.policyAfter(ctx, n, n.judgedBy, delta, steps); err != nil {
			return nil, err
		}
	}
	w.markUsed(n, steps)
	n.report.citeSteps(steps)
	return steps, nil
}

// vetterFor says which links commit n may use.
func (w *walk) vetterFor(ctx context.Context, n *node) vetter {
	return func(l link) error {
		// A squash may hold a change to the policy, and what was approved under the new one.
		if err := w.stands(n.judgedBy, l); err != nil && (n.leaves == nil || w.stands(n.leaves, l) != nil) {
			return err
		}
		if w.madeOnTopOf(n, l.applied) {
			return unusable(l.ID.Short() + " was applied only after this commit")
		}
		_, err := w.unspent(ctx, l, n)
		return err
	}
}

// stands says why a policy does not let l land where it does, or returns nil.
func (r *ledger) stands(policy *Policy, l link) error {
	if l.renamedFrom != "" && !policy.asksAsMuch(l.renamedFrom, l.at) {
		return unusable("it has edits from " + l.renamedFrom.String() + ", which needs less approval")
	}
	for _, id := range l.via {
		if err := r.flaw(policy, r.loaded[id], ""); err != nil {
			return err
		}
	}
	return r.flaw(policy, l.applied, l.at)
}

// bestSteps tries every exact match before any merge. It passes over a wider
// receipt, of which the range has only a part, where another will do.
func (w *walk) bestSteps(ctx context.Context, n *node, change treeChange, delta git.Delta) ([]step, error) {
	usable := w.vetterFor(ctx, n)
	applied := usable.only(func(l link) bool { return !l.isAttested() })
	for _, usable := range []vetter{usable.only(w.hasAllOf), applied} {
		if steps, err := w.explainExactly(ctx, change, delta, usable); !isUnusable(err) {
			return steps, err
		}
	}
	if err := w.runs.coverAsSigned(ctx, n); err != nil {
		return nil, err
	} else if n.run != nil {
		return nil, errCovered
	}
	if steps, err := w.explain(ctx, change, delta, applied); !isUnusable(err) {
		return steps, err
	}
	return w.explain(ctx, change, delta, usable)
}

// nearMiss words the failure when no receipt matches. It names a receipt only if
// the commit claims to be it, or has most of its change.
func (w *walk) nearMiss(n *node, delta git.Delta) error {
	if delta.Before.Mode == artifact.Submodule || delta.After.Mode == artifact.Submodule {
		return unusable("no attestation covers this submodule change")
	}
	for _, l := range w.trail(delta.Path).from[delta.Before] {
		if l.After.Object == delta.After.ID {
			return unusable("the mode differs from what " + l.ID.Short() + " approved")
		}
		approved, err := w.footprintIfThere(l)
		if err != nil {
			return err
		}
		actual, err := w.footprint(delta.Before, delta.After)
		if err != nil {
			return err
		}
		if added, kept := approved.added(actual); strings.Contains(n.Message, string(l.ID)) || l.isEdit() && 3*kept > 2*added {
			return unusable("the content differs from what " + l.ID.Short() + " approved")
		}
	}
	return landing.NoReceipt
}

// confirm checks the BLAKE3 digests, which are what people signed for. Git's ids
// only found the receipts.
func (r *ledger) confirm(steps []step) error {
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
