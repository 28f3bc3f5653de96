package land

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// workingTree is the destination that a change is applied to and committed in.
type workingTree struct {
	ops.Call
	request   apply.Request
	here      artifact.CheckoutID
	before    []*refs.Artifact     // the planned changes, under the ids of their open versions
	refreshed map[artifact.ID]bool // which of those will land under another id
}

func openCheckout(ctx context.Context, c ops.Call, wait time.Duration) (*workingTree, error) {
	if err := c.Repo.NeedWorkTree(); err != nil {
		return nil, err
	}
	if rebasing, err := c.Repo.IsRebasing(); err != nil {
		return nil, err
	} else if rebasing {
		return nil, fault.New(fault.UnsupportedRepository, "a rebase or 'git am' is in progress, and to abort it would drop the new commits").
			Next("finish or abort that first, or leave this checkout alone with '--branch NAME'")
	}
	applier, err := c.AsApplier(ctx)
	if err != nil {
		return nil, err
	}
	here, err := checkout.Ensure(c.Repo)
	request := apply.Request{Signer: applier.Signer, Wait: wait, Commit: true}
	return &workingTree{Call: c, request: request, here: here.ID, refreshed: map[artifact.ID]bool{}}, err
}

func (w *workingTree) fit(ctx context.Context, old *refs.Artifact, top artifact.ID) (*refs.Artifact, []string, error) {
	if top == old.Predecessor && !w.refreshed[top] {
		if err := w.check(ctx, old); !isStale(err) {
			return old, nil, err
		}
	}
	// A file that is saved between the refresh and its check makes the result stale at once.
	for attempt := 1; ; attempt++ {
		m, notes, err := w.Author().Rebased(ctx, old, proposal.Stack{Top: top, Waiting: w.before})
		if conflicts, ok := errors.AsType[intake.Conflicts](err); ok {
			return nil, nil, cmp.Or(w.checkCommitted(ctx, old, conflicts), err)
		} else if err != nil {
			return nil, nil, err
		}
		change := refs.Unstored(m)
		if err := w.check(ctx, change); !fault.Is(err, fault.ProjectStateMismatch) {
			return change, notes, err
		} else if attempt == Attempts {
			return nil, nil, KeepsChanging(old.ID)
		}
	}
}

// Attempts is how often a step is tried while the working tree changes under it.
const Attempts = 5

// KeepsChanging is the refusal after the last attempt.
func KeepsChanging(id artifact.ID) error {
	return fault.New(fault.ProjectStateMismatch, "the working tree changed each of the %d times that %s was about to land", Attempts, id.Short()).
		Next("stop the program that writes to it or have git ignore its files, or use 'neutron land %s --branch NAME'", id.Short())
}

// checkCommitted refuses if some conflicting paths have uncommitted edits. To resolve
// such a conflict would not help, since the commit may not carry those edits.
func (w *workingTree) checkCommitted(ctx context.Context, a *refs.Artifact, paths []artifact.Path) error {
	tree, err := worktree.Open(ctx, w.Repo, w.Policy.Bind)
	if err != nil {
		return err
	}
	found, err := tree.Observe(ctx, paths)
	if err != nil {
		return err
	}
	var edited []artifact.Path
	for _, path := range paths {
		if committed, err := w.Repo.FileAt(w.Head.Tree, path); err != nil {
			return err
		} else if found[path] != committed {
			edited = append(edited, path)
		}
	}
	if len(edited) == 0 {
		return nil
	}
	return fault.New(fault.ProjectStateMismatch, "%s conflicts with your uncommitted edits to %s", a.ID.Short(), safetext.List(edited)).Next(ownEditsHint)
}

const ownEditsHint = "commit your edits first with 'neutron commit', or stash them; 'neutron land --branch NAME' leaves them alone"

// isStale reports whether a refusal is one that a refresh may mend.
func isStale(err error) bool {
	return fault.Is(err, fault.ProjectStateMismatch) || fault.Is(err, fault.CapabilityChanged) || fault.Is(err, fault.ContainmentFailed)
}

func (w *workingTree) check(ctx context.Context, a *refs.Artifact) error {
	err := apply.CheckBeforeApproval(ctx, w.Store, w.request, a, w.before...)
	if fault.Is(err, fault.UnverifiedChange) {
		return fault.From(err).Next(ownEditsHint)
	}
	return err
}

func (w *workingTree) approvals(change *refs.Artifact) verify.Standing {
	return w.Proposals.Approvals(w.Proposals.Of(change), w.here, time.Now())
}

func (w *workingTree) add(open artifact.ID, change *refs.Artifact) error {
	w.before = append(w.before, &refs.Artifact{ID: open, Manifest: change.Manifest})
	w.refreshed[open] = change.ID != open
	return nil
}

func (w *workingTree) branches() (onto, from git.RefName) {
	current := w.Repo.Branch()
	return current, current
}
