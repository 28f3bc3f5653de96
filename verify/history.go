// Package verify decides what counts: which policy is in force, whether an
// artifact has its approvals, and whether receipts explain a range of commits.
// It never writes, and needs no key and no network.
//
// Start with [Range].
package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/plain"
	"github.com/neutron/neutron/refs"
)

// Verdict is the result for one commit.
type Verdict string

// Only Unverified fails a range.
const (
	Verified     Verdict = "verified"
	Unverified   Verdict = "unverified"
	Ungoverned   Verdict = "ungoverned"    // it changes no path that needs a receipt
	RootOfTrust  Verdict = "root-of-trust" // it adds the policy
	BeforePolicy Verdict = "before-policy"
)

// Report is the result for a range of commits, oldest first.
type Report struct {
	Commits []CommitReport `json:"commits"`
}

// CommitReport is the result for one commit.
type CommitReport struct {
	Commit    artifact.ObjectID `json:"commit"`
	Subject   string            `json:"subject"`
	Verdict   Verdict           `json:"verdict"`
	Artifacts []artifact.ID     `json:"artifacts,omitempty"` // whose receipts explain it
	Failures  []Failure         `json:"failures,omitempty"`
}

// Failure is one change that no receipt explains.
type Failure struct {
	Path   artifact.Path `json:"path,omitempty"` // empty if it is about the whole commit
	Reason string        `json:"reason"`
}

func (c *CommitReport) fail(path artifact.Path, reason string) {
	c.Verdict, c.Failures = Unverified, append(c.Failures, Failure{path, reason})
}

// Range checks the commits that are in head's history and not in base's. An
// empty base means all of them. The policy is base's.
//
// If a commit fails, Range returns the whole report and an error with the code
// unverified-change.
func Range(ctx context.Context, store *refs.Store, base, head artifact.ObjectID) (*Report, error) {
	snap, err := store.Snapshot()
	if err != nil {
		return nil, err
	}
	w, err := newWalk(ctx, snap, base, head)
	if err == nil {
		err = w.run(ctx)
	}
	if errors.Is(err, git.ErrBadObject) && !fault.Is(err, fault.StoreCorrupt) {
		return nil, incomplete(store.Git(), err)
	} else if err != nil {
		return nil, err
	}
	failed := 0
	for _, commit := range w.report.Commits {
		if commit.Verdict == Unverified {
			failed++
		}
	}
	if failed == 0 {
		return w.report, nil
	}
	failure := fault.New(fault.UnverifiedChange, "%d of %s did not verify", failed, plain.Count(len(w.commits), "commit"))
	if !snap.HasLedger() {
		return w.report, failure.Next("this clone has no receipts; fetch them with: git fetch origin 'refs/neutron/*:refs/neutron/*'")
	}
	return w.report, failure.Next("take those changes through 'neutron propose', 'approve' and 'apply', or drop them")
}

func incomplete(repo *git.Repo, cause error) error {
	missing := fault.New(fault.HistoryIncomplete, "the history is incomplete: %w", cause)
	if repo.Shallow {
		return missing.Next("this is a shallow clone; run 'git fetch --unshallow'")
	}
	return missing.Next("run 'git fetch', then 'git fsck'")
}

// walk is one run over a range.
type walk struct {
	repo     *git.Repo
	ledger   *receipts
	past     *past
	head     git.Commit
	commits  []git.Commit
	position map[artifact.ObjectID]int
	policies []*Policy // in force after each commit
	base     *Policy
	used     map[use]int // the position of the commit that used it
	report   *Report
}

// use is an artifact's change to one path, which explains one commit at most.
type use struct {
	artifact artifact.ID
	path     artifact.Path
}

func newWalk(ctx context.Context, snap *refs.Snapshot, base, head artifact.ObjectID) (*walk, error) {
	w := &walk{
		repo: snap.Store().Git(), ledger: newReceipts(snap),
		position: map[artifact.ObjectID]int{}, used: map[use]int{},
		report: &Report{Commits: []CommitReport{}},
	}
	var err error
	if w.base, err = PolicyAt(snap.Store(), base); err != nil {
		return nil, err
	}
	if w.head, err = w.repo.ReadCommit(head); err != nil {
		return nil, err
	}
	ids, err := w.repo.Commits(ctx, base, head)
	if err != nil {
		return nil, err
	}
	for i, id := range ids {
		commit, err := w.repo.ReadCommit(id)
		if err != nil {
			return nil, err
		}
		w.commits, w.position[id] = append(w.commits, commit), i
	}
	w.past = newPast(w.repo, w.ledger, w.base, base)
	return w, nil
}

func (w *walk) run(ctx context.Context) error {
	final := w.base
	for i, commit := range w.commits {
		if err := ctx.Err(); err != nil {
			return err
		}
		w.report.Commits = append(w.report.Commits, CommitReport{Commit: commit.ID, Subject: commit.Subject()})
		var err error
		if final, err = w.check(ctx, i); err != nil {
			return fmt.Errorf("commit %s: %w", commit.ID.Short(), err)
		}
		w.policies = append(w.policies, final)
	}
	if final == nil && !slices.ContainsFunc(w.policies, func(p *Policy) bool { return p != nil }) {
		return fault.New(fault.NotInitialized, "neither the base nor any commit of the range has %s", PolicyPath).
			Next("run 'neutron init', or choose a range that has the policy")
	}
	return w.checkWhole(ctx)
}

// check judges one commit, and returns the policy in force after it.
func (w *walk) check(ctx context.Context, i int) (*Policy, error) {
	commit, report := w.commits[i], &w.report.Commits[i]
	policy := w.base
	var parent git.Commit
	for _, id := range slices.Backward(commit.Parents) {
		var err error
		if parent, err = w.repo.ReadCommit(id); err != nil {
			return nil, err
		}
		if at, inRange := w.position[id]; inRange && w.policies[at] != nil {
			policy = w.policies[at]
		}
	}
	if policy == nil {
		root, err := PolicyAt(w.ledger.snap.Store(), commit.ID)
		if report.Verdict = BeforePolicy; root != nil {
			report.Verdict = RootOfTrust
		}
		return root, err
	}
	if len(commit.Parents) > 1 {
		report.fail("", "it is a merge, and only linear history can be verified")
		return policy, nil
	}
	deltas, err := w.repo.DiffTrees(parent.Tree, commit.Tree)
	if err != nil {
		return nil, err
	}
	report.Verdict = Ungoverned
	next := policy
	for _, delta := range deltas {
		if !policy.governs(delta.Path) {
			continue
		}
		err := w.explain(ctx, i, policy, delta)
		if err == nil && delta.Path == PolicyPath {
			if next, err = policy.successor(w.repo, delta.After); fault.Is(err, fault.InvalidInput) {
				next, err = policy, unusable{err.Error()}
			}
		}
		if isUnusable(err) {
			report.fail(delta.Path, err.Error())
		} else if err != nil {
			return nil, err
		}
	}
	return next, nil
}

// explain spends receipts on one change of commit i.
func (w *walk) explain(ctx context.Context, i int, policy *Policy, delta git.Delta) error {
	chain, err := w.ledger.explain(delta, func(l link) error {
		if err := w.ledger.flaw(policy, l.applied); err != nil {
			return err
		}
		if w.appliedOnTopOf(i, l.applied) {
			return unusable{l.ID.Short() + " was applied only after this commit"}
		}
		return w.unspent(ctx, l)
	})
	if err != nil {
		return err
	}
	// Git's ids found the receipt; the BLAKE3 digest is what was signed for.
	if committed, err := w.repo.ContentOf(delta.After); err != nil {
		return err
	} else if last := chain[len(chain)-1]; committed != last.After {
		return unusable{"the content differs from what " + last.ID.Short() + " approved"}
	}
	report := &w.report.Commits[i]
	for _, l := range chain {
		w.used[use{l.ID, l.Path}] = i
		if !slices.Contains(report.Artifacts, l.ID) {
			report.Artifacts = append(report.Artifacts, l.ID)
		}
	}
	if report.Verdict == Ungoverned {
		report.Verdict = Verified
	}
	return nil
}

// appliedOnTopOf reports whether a was applied when commit i existed already.
func (w *walk) appliedOnTopOf(i int, a *applied) bool {
	return !slices.ContainsFunc(a.history.Receipts, func(r refs.Receipt) bool {
		at, inRange := w.position[r.Head]
		return r.Attested || !inRange || at < i
	})
}

// unspent returns nil if no commit, in the range or before it, has used l.
func (w *walk) unspent(ctx context.Context, l link) error {
	var by artifact.ObjectID
	if at, used := w.used[use{l.ID, l.Path}]; used {
		by = w.commits[at].ID
	} else {
		var err error
		if by, err = w.past.spentBy(ctx, l, w.forkPoint); err != nil || by == "" {
			return err
		}
	}
	return unusable{fmt.Sprintf("the approval of %s was already used by commit %s", l.ID.Short(), by.Short())}
}

// forkPoint returns a commit with as much of the base's history as id has.
func (w *walk) forkPoint(id artifact.ObjectID) artifact.ObjectID {
	if _, inRange := w.position[id]; inRange && len(w.commits[0].Parents) == 1 {
		return w.commits[0].Parents[0]
	}
	return id
}

// checkWhole fails a range that has only part of an approved change.
func (w *walk) checkWhole(ctx context.Context) error {
	checked := map[artifact.ID]bool{}
	for i := range slices.Backward(w.commits) {
		report := &w.report.Commits[i]
		for _, id := range report.Artifacts {
			if checked[id] {
				continue
			}
			checked[id] = true
			for _, change := range w.ledger.loaded[id].Changes {
				present, err := w.accountedFor(ctx, w.policies[i], link{w.ledger.loaded[id], change})
				if err != nil {
					return err
				}
				if !present && !slices.ContainsFunc(report.Failures, func(f Failure) bool { return f.Path == change.Path }) {
					report.fail(change.Path, fmt.Sprintf("this part of %s is missing at the end of the range", id.Short()))
				}
			}
		}
	}
	return nil
}

// accountedFor reports whether a commit has used l, or its result is there
// anyway, or later receipts took it back within the same squash.
func (w *walk) accountedFor(ctx context.Context, policy *Policy, l link) (bool, error) {
	if _, used := w.used[use{l.ID, l.Path}]; used || !policy.governs(l.Path) {
		return true, nil
	}
	final, err := w.repo.FileAt(w.head.Tree, l.Path)
	if err != nil || final == git.EntryOf(l.After) {
		return true, err
	}
	if err := w.unspent(ctx, l); err != nil {
		return isUnusable(err), ignoreUnusable(err)
	}
	// What took it back led to the content that the range's next change of the
	// path starts from, which is l's own before-content.
	back := git.Delta{Path: l.Path, Before: git.EntryOf(l.After), After: git.EntryOf(l.Before)}
	_, err = w.ledger.explain(back, func(undo link) error {
		if err := w.ledger.flaw(policy, undo.applied); err != nil {
			return err
		}
		return w.unspent(ctx, undo)
	})
	return err == nil, ignoreUnusable(err)
}

func ignoreUnusable(err error) error {
	if isUnusable(err) {
		return nil
	}
	return err
}
