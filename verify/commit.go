package verify

import (
	"context"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// policyAfter returns the policy in force for the children of a commit.
func (w *walk) policyAfter(id artifact.ObjectID) *Policy {
	if at, inRange := w.position[id]; inRange && w.leaves[at] != nil {
		return w.leaves[at]
	}
	return w.initial
}

// check judges commit i, given how it differs from its first parent.
func (w *walk) check(ctx context.Context, i int, deltas []git.Delta) (err error) {
	commit, report := w.commits[i], &w.report.Commits[i]
	report.Verdict, w.judgedBy[i] = Ungoverned, w.initial
	var conflicts map[artifact.Path]string
	if len(commit.Parents) > 0 {
		w.judgedBy[i] = w.policyAfter(commit.Parents[0])
	}
	if len(commit.Parents) > 1 {
		report.Verdict = CleanMerge
		if deltas, conflicts, err = w.ownChanges(ctx, i, deltas); err != nil {
			return err
		}
	}
	w.leaves[i] = w.judgedBy[i]
	for _, delta := range deltas {
		if !w.judgedBy[i].Governs(delta.Path) {
			continue
		}
		// A receipt that starts from the first parent says nothing of the other
		// side of a conflict, so the base must not be on that side.
		var err error = unusable{}
		if conflicts[delta.Path] == "" || w.base == "" || w.reaches(commit.Parents[0], w.base) {
			err = w.spend(ctx, i, delta)
		}
		if err == nil && delta.Path == PolicyPath {
			w.leaves[i], err = w.amend(ctx, w.judgedBy[i], delta)
		}
		switch {
		case !isUnusable(err) && err != nil:
			return err
		case err != nil && conflicts[delta.Path] != "":
			report.fail(delta.Path, conflicts[delta.Path])
		case err != nil && len(commit.Parents) > 1:
			report.fail(delta.Path, "the merge makes a change of its own: "+err.Error())
		case err != nil:
			report.fail(delta.Path, err.Error())
		}
	}
	return nil
}

// spend uses up receipts on one change of commit i.
func (w *walk) spend(ctx context.Context, i int, delta git.Delta) error {
	commit, report := w.commits[i], &w.report.Commits[i]
	if delta.Before == delta.After {
		return unusable{"no receipt covers it"}
	}
	found, err := w.explainBest(ctx, delta, commit.Time, func(l link) error {
		if err := w.ledger.flaw(w.judgedBy[i], l.applied); err != nil {
			return err
		}
		if w.madeOnTopOf(i, l.applied) {
			return unusable{l.ID.Short() + " was applied only after this commit"}
		}
		return w.unspent(ctx, l, i, nil)
	})
	if err != nil {
		return err
	}
	if err := w.ledger.confirm(found, delta); err != nil {
		return err
	}
	report.raise(Verified)
	if found.carried {
		report.raise(Carried)
		report.Carried = append(report.Carried, delta.Path)
	}
	for _, l := range found.links {
		w.used[l.use()] = append(w.used[l.use()], commit.ID)
		if report.cite(l.ID); l.Bind == artifact.BindCommits {
			report.raise(Attested)
		}
	}
	return nil
}
