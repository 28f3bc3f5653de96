package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
)

// walk is one run over a range. Commits go by their position, parents first.
type walk struct {
	repo       *git.Repo
	ledger     *receipts
	past       *past
	base       artifact.ObjectID
	basePolicy *Policy

	commits  []git.Commit
	position map[artifact.ObjectID]int
	changes  map[artifact.ObjectID][]git.Delta // from the first parent
	linear   bool
	root     artifact.ObjectID // the commit that adds the policy, if the base has none
	initial  *Policy           // the base's, or the root's
	judgedBy []*Policy
	leaves   []*Policy                   // in force after each commit
	used     map[use][]artifact.ObjectID // the commits that used it
	results  map[git.File]bool           // what the commits put at the paths that they change
	complete map[artifact.ID]bool
	frozen   bool // the policy is another branch's, so changes to this one's do not count
	report   *Report
}

// use is an artifact's change to one path. It lands once in any history.
type use struct {
	artifact artifact.ID
	path     artifact.Path
}

func newWalk(store *refs.Store, judge, base artifact.ObjectID) (*walk, error) {
	snap, err := store.Snapshot()
	if err != nil {
		return nil, err
	}
	if snap.LacksNotes() {
		return nil, fault.New(fault.HistoryIncomplete, "this clone has the receipts but not the notes, which may revoke them").
			Next("fetch them with: neutron sync --fetch-only")
	}
	w := &walk{
		repo: store.Git(), ledger: newReceipts(snap), base: base, linear: true,
		position: map[artifact.ObjectID]int{}, changes: map[artifact.ObjectID][]git.Delta{},
		used:    map[use][]artifact.ObjectID{},
		results: map[git.File]bool{}, complete: map[artifact.ID]bool{}, frozen: judge != base,
		report: &Report{Commits: []CommitReport{}},
	}
	if w.basePolicy, err = PolicyAt(store, judge); err != nil {
		return nil, err
	}
	w.initial, w.past = w.basePolicy, newPast(w.ledger, w.basePolicy, base)
	return w, nil
}

func (w *walk) add(commit git.Commit) {
	w.position[commit.ID] = len(w.commits)
	w.commits, w.linear = append(w.commits, commit), w.linear && len(commit.Parents) <= 1
	w.judgedBy, w.leaves = append(w.judgedBy, nil), append(w.leaves, nil)
	w.report.Commits = append(w.report.Commits, CommitReport{Commit: commit.ID, Subject: commit.Subject()})
}

func (w *walk) failed() []int {
	var failed []int
	for i, commit := range w.report.Commits {
		if commit.Verdict == Unverified {
			failed = append(failed, i)
		}
	}
	return failed
}

func (w *walk) run(ctx context.Context, head artifact.ObjectID) error {
	commits, err := w.repo.ReadRange(ctx, w.base, head)
	if err != nil {
		return err
	}
	for _, commit := range commits {
		w.add(commit)
	}
	if w.basePolicy == nil {
		if err := w.findRoot(ctx); err != nil {
			return err
		}
	}
	for i, commit := range w.commits {
		if w.report.Commits[i].Verdict != "" {
			continue
		}
		deltas, err := w.changesOf(commit)
		if err != nil {
			return fmt.Errorf("commit %s: %w", commit.ID.Short(), err)
		}
		w.noteResults(deltas)
	}
	for i, commit := range w.commits {
		if w.report.Commits[i].Verdict != "" { // before the policy, or inside an attested span
			continue
		}
		if err := cmp.Or(ctx.Err(), w.checkCommit(ctx, i, w.changes[commit.ID])); err != nil {
			return fmt.Errorf("commit %s: %w", commit.ID.Short(), err)
		}
	}
	return w.checkWhole(ctx)
}

// changesOf diffs each commit once, however many failures look at it.
func (w *walk) changesOf(commit git.Commit) ([]git.Delta, error) {
	if deltas, known := w.changes[commit.ID]; known {
		return deltas, nil
	}
	deltas, err := w.repo.ChangesOf(commit)
	if err == nil {
		w.changes[commit.ID] = deltas
	}
	return deltas, err
}

func (w *walk) noteResults(deltas []git.Delta) {
	for _, delta := range deltas {
		w.results[git.File{Path: delta.Path, Entry: delta.After}] = true
	}
}

func (w *walk) checkCommit(ctx context.Context, i int, deltas []git.Delta) error {
	if err := w.check(ctx, i, deltas); err != nil || w.report.Commits[i].Verdict != Unverified {
		return err
	}
	return w.coverByAttestation(ctx, i)
}

func (w *walk) runStaged(ctx context.Context, head git.Commit) error {
	others, err := w.repo.MergeHeads()
	if err != nil {
		return err
	}
	w.add(git.Commit{Parents: append([]artifact.ObjectID{head.ID}, others...), Time: time.Now(), Message: "the index"})
	if w.basePolicy == nil {
		w.report.Commits[0].Verdict = BeforePolicy
		return nil
	}
	deltas, err := w.repo.Staged(ctx, head.Tree)
	if err != nil {
		return err
	}
	w.noteResults(deltas)
	return w.check(ctx, 0, deltas)
}

// findRoot takes the first commit that has a policy on trust, with its history.
// A side branch from before it gets no such pass.
func (w *walk) findRoot(ctx context.Context) (err error) {
	for i, commit := range w.commits {
		if w.initial, err = PolicyAt(w.ledger.snap.Store(), commit.ID); err != nil {
			return err
		} else if w.initial == nil {
			continue
		}
		earlier, err := w.repo.Commits(ctx, w.base, commit.ID)
		for _, id := range earlier {
			w.report.Commits[w.position[id]].Verdict = BeforePolicy
		}
		w.root, w.report.Commits[i].Verdict = commit.ID, RootOfTrust
		return err
	}
	return fault.New(fault.NotInitialized, "neither the base nor any commit of the range has %s", PolicyPath).
		Next("run 'neutron init', or choose a range that has the policy")
}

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

// madeOnTopOf reports whether commit i was there already when a was made.
func (w *walk) madeOnTopOf(i int, a *applied) bool {
	return !slices.ContainsFunc(a.startingPoints(), func(start artifact.ObjectID) bool {
		at, inRange := w.position[start]
		return !inRange || start == "" || at < i || !w.reaches(start, w.commits[i].ID)
	})
}

// reaches reports whether old is tip or lies in its history.
func (w *walk) reaches(tip, old artifact.ObjectID) bool {
	tipAt, tipInRange := w.position[tip]
	oldAt, oldInRange := w.position[old]
	switch {
	case oldInRange && (!tipInRange || oldAt > tipAt):
		return false
	case oldInRange && w.linear:
		return true
	case tip == "": // the index
		return slices.ContainsFunc(w.commits[0].Parents, func(parent artifact.ObjectID) bool { return w.ledger.reaches(parent, old) })
	}
	return w.ledger.reaches(tip, old)
}
