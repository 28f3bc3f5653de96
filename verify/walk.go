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
	"github.com/neutron/neutron/internal/parallel"
	"github.com/neutron/neutron/refs"
)

// walk is one run over a range. Commits go by their position, parents first.
type walk struct {
	repo       *git.Repo
	ledger     *ledger
	past       *past
	base       artifact.ObjectID
	basePolicy *Policy

	commits  []git.Commit
	position map[artifact.ObjectID]int
	changes  map[artifact.ObjectID][]git.Delta  // from the first parent
	remerged map[artifact.ObjectID]*git.Remerge // ahead of their turn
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
		repo: store.Git(), ledger: newLedger(snap), base: base, linear: true,
		position: map[artifact.ObjectID]int{}, changes: map[artifact.ObjectID][]git.Delta{},
		remerged: map[artifact.ObjectID]*git.Remerge{}, used: map[use][]artifact.ObjectID{},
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
		w.past.noteFork(commit)
	}
	if w.basePolicy == nil {
		if err := w.findRoot(ctx); err != nil {
			return err
		}
	}
	commits = slices.DeleteFunc(commits, func(c git.Commit) bool { return w.report.Commits[w.position[c.ID]].Verdict != "" })
	if err := w.readChanges(ctx, commits); err != nil {
		return err
	}
	w.readAhead(ctx, commits)
	task := w.repo.Progress.Start("Verifying commits", len(w.commits))
	defer task.Done()
	for i, commit := range w.commits {
		if task.Step(); w.report.Commits[i].Verdict != "" { // before the policy, or inside an attested span
			continue
		}
		if err := cmp.Or(ctx.Err(), w.checkCommit(ctx, i, w.changes[commit.ID])); err != nil {
			return fmt.Errorf("commit %s: %w", commit.ID.Short(), err)
		}
	}
	return w.checkWhole(ctx)
}

// readChanges diffs the commits that are to be judged.
func (w *walk) readChanges(ctx context.Context, commits []git.Commit) error {
	task := w.repo.Progress.Start("Reading commits", len(commits))
	defer task.Done()
	changes, err := parallel.Map(ctx, commits, func(commit git.Commit) ([]git.Delta, error) {
		defer task.Step()
		deltas, err := w.diff(commit)
		if err != nil {
			return nil, fmt.Errorf("commit %s: %w", commit.ID.Short(), err)
		}
		return deltas, nil
	})
	if err != nil {
		return err
	}
	for i, deltas := range changes {
		w.changes[commits[i].ID] = deltas
		w.noteResults(deltas)
	}
	return nil
}

func (w *walk) diff(commit git.Commit) ([]git.Delta, error) {
	if len(commit.Parents) > 0 {
		if at, inRange := w.position[commit.Parents[0]]; inRange {
			return w.repo.DiffTrees(w.commits[at].Tree, commit.Tree)
		}
	}
	return w.repo.ChangesOf(commit)
}

// changesOf diffs each commit once, however many failures look at it.
func (w *walk) changesOf(commit git.Commit) ([]git.Delta, error) {
	if deltas, known := w.changes[commit.ID]; known {
		return deltas, nil
	}
	deltas, err := w.diff(commit)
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
