package propose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/proposal/submit"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// The operations that bring stale proposals onto today's tree.
var (
	Refresh    = ops.Mutation(refreshing, refresh)
	RefreshAll = ops.Mutation(refreshing, refreshAll)
)

var refreshing = ops.Spec{Name: "refresh", Role: verify.Proposer, ForAgents: true}

// Renewal is the outcome of a refresh.
type Renewal string

// The outcomes of a refresh. Only the first stores anything.
const (
	Renewed Renewal = "refreshed"
	Fresh   Renewal = "not-stale"
	InTree  Renewal = "already-in-tree"
	Failed  Renewal = "failed" // only among several
)

// Refreshed is the latest version of a proposal after a refresh.
type Refreshed struct {
	ID         artifact.ID `json:"id"`
	Outcome    Renewal     `json:"outcome"`
	Supersedes artifact.ID `json:"supersedes,omitempty"`
	After      artifact.ID `json:"after,omitempty"`
	Notes      []string    `json:"notes,omitempty"`
	Problem    string      `json:"problem,omitempty"`
}

// RefreshedQueue is what became of each stale proposal.
type RefreshedQueue struct {
	Results []Refreshed `json:"results"`
}

func refresh(ctx context.Context, c ops.Call, req ops.Target) (_ *Refreshed, did ops.Effect, err error) {
	old, err := c.Proposals.FindOpen(req.ID)
	if err != nil {
		return nil, did, err
	}
	if c.Proposals.CheckFresh(ctx, old) == nil {
		return &Refreshed{ID: old.ID, Outcome: Fresh}, did, nil
	}
	res, err := refreshStale(ctx, c.Author(), old, nil)
	if err == nil && res.Outcome == Renewed {
		res.Notes = append(res.Notes, noteDependents(c.Proposals, old.ID)...)
		did = ops.Effect{Artifact: res.ID, Evidence: artifact.Digest(res.ID), Changed: true}
	}
	return res, did, err
}

// noteDependents names the open proposals that build on one which was just superseded.
func noteDependents(set proposal.Set, old artifact.ID) (notes []string) {
	for _, id := range set.BuildingOn(old) {
		notes = append(notes, fmt.Sprintf("%s builds on the old version; 'neutron refresh %[1]s' moves it over", id.Short()))
	}
	return notes
}

// refreshStale supersedes old with a version for today's tree. The proposals in
// justMade are known to be fresh, which saves a scan of the tree.
func refreshStale(ctx context.Context, author submit.Author, old *refs.Artifact, justMade map[artifact.ID]bool) (*Refreshed, error) {
	below, skipped, err := author.ResolveBase(old)
	if err != nil {
		return nil, err
	}
	unchecked := slices.DeleteFunc(slices.Clone(below.Waiting), func(a *refs.Artifact) bool { return justMade[a.ID] })
	stale := author.StaleReasons(ctx, unchecked)
	for _, a := range unchecked {
		if stale[a.ID] != "" {
			return nil, fault.New(fault.StaleGraph, "%s builds on %s, which is stale: %s", old.ID.Short(), a.ID.Short(), stale[a.ID]).
				Next("run 'neutron refresh %s' first, or 'neutron refresh --all'", a.ID.Short())
		}
	}
	res, err := author.Rebase(ctx, old, below)
	if conflicts, ok := errors.AsType[intake.Conflicts](err); ok {
		return nil, fault.New(fault.ProjectStateMismatch, "%s conflicts with later changes to %w", old.ID.Short(), conflicts).
			Next("keep the other files with 'neutron narrow %s PATH...' and refresh that, or withdraw it and redo the change", old.ID.Short())
	} else if errors.Is(err, intake.ErrNoChange) {
		return &Refreshed{ID: old.ID, Outcome: InTree}, nil
	} else if err != nil {
		return nil, err
	}
	var notes []string
	for _, p := range skipped {
		notes = append(notes, fmt.Sprintf("it no longer builds on %s, which was %s", p.ID.Short(), cmp.Or(p.ClosedAs(), proposal.Superseded)))
	}
	return &Refreshed{ID: res.ID, Outcome: Renewed, Supersedes: old.ID, After: res.After, Notes: append(notes, res.Notes...)}, nil
}

// refreshAll names no artifact to the audit log: the supersession notes name each one.
func refreshAll(ctx context.Context, c ops.Call, _ struct{}) (_ *RefreshedQueue, did ops.Effect, err error) {
	if err := c.Repo.NeedWorkTree(); err != nil {
		return nil, did, err
	}
	here, err := checkout.Ensure(c.Repo)
	if err != nil {
		return nil, did, err
	}
	var own, waiting []*refs.Artifact
	local := c.Local()
	for _, p := range c.Proposals.InOrder(c.Proposals.Snapshot.Proposals()) {
		if !p.Open() || p.Artifact.Checkout != here.ID {
			continue
		}
		if own = append(own, p.Artifact); c.Proposals.Status(p, local, time.Now()).WaitsHere() {
			waiting = append(waiting, p.Artifact)
		}
	}
	stale := c.Proposals.StaleReasons(ctx, waiting)
	res := &RefreshedQueue{Results: []Refreshed{}}
	replaced, made := map[artifact.ID]bool{}, map[artifact.ID]bool{}
	var failed []string
	var first *fault.Error
	for _, a := range own { // predecessors come first
		if stale[a.ID] == "" && !replaced[a.Predecessor] {
			continue
		}
		one, err := refreshNext(ctx, c.Author(), a.ID, made)
		if err != nil && ctx.Err() != nil {
			return res, did, ctx.Err()
		} else if err != nil {
			one = &Refreshed{ID: a.ID, Outcome: Failed, Problem: err.Error()}
			failed, first = append(failed, a.ID.Short()), cmp.Or(first, fault.From(err))
		}
		if res.Results = append(res.Results, *one); one.Outcome == Renewed {
			replaced[a.ID], made[one.ID], did.Changed = true, true, true
		}
	}
	if first != nil {
		return res, did, fault.New(first.Code, "%s could not be refreshed", safetext.List(failed)).Next("%s", first.Hint)
	}
	return res, did, nil
}

// refreshNext is refreshStale on a new snapshot, which has the versions just made.
func refreshNext(ctx context.Context, author submit.Author, id artifact.ID, justMade map[artifact.ID]bool) (*Refreshed, error) {
	author, err := author.Reload()
	if err != nil {
		return nil, err
	}
	old, err := author.FindOpen(string(id))
	if err != nil {
		return nil, err
	}
	return refreshStale(ctx, author, old, justMade)
}
