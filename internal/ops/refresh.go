package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/proposal/diff"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// The operations that bring stale proposals onto today's tree.
var (
	Refresh    = dispatch.Define(refreshing, refresh)
	RefreshAll = dispatch.Define(refreshing, refreshAll)
)

var refreshing = dispatch.Spec{Name: "refresh", Role: verify.Proposer, Mutates: true}

// Renewal says what a refresh came to.
type Renewal string

// The outcomes of a refresh. Only the first stores anything.
const (
	Renewed    Renewal = "refreshed"
	Fresh      Renewal = "not-stale"
	InTree     Renewal = "already-in-tree"
	NotRenewed Renewal = "failed" // only among several
)

// Refreshed is the proposal that stands after a refresh.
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

func refresh(ctx context.Context, s *dispatch.Session, req Target) (*Refreshed, error) {
	old, err := req.loadOpen(s)
	if err != nil {
		return nil, err
	}
	if fits(ctx, s, old) == nil {
		return &Refreshed{ID: old.ID, Outcome: Fresh}, nil
	}
	res, err := refreshStale(ctx, s, old, nil)
	if err == nil && res.Outcome == Renewed {
		res.Notes = append(res.Notes, stranded(s, res.Supersedes)...)
	}
	return res, err
}

// refreshStale takes the proposals in justMade to fit, without another scan.
func refreshStale(ctx context.Context, s *dispatch.Session, old *refs.Artifact, justMade map[artifact.ID]bool) (*Refreshed, error) {
	below, notes, err := newFooting(s, old)
	if err != nil {
		return nil, err
	}
	var unsure []artifact.ID
	for _, a := range below.waiting {
		if !justMade[a.ID] {
			unsure = append(unsure, a.ID)
		}
	}
	stale := staleAmong(ctx, s, unsure)
	for _, id := range unsure {
		if stale[id] != "" {
			return nil, fault.New(fault.StaleGraph, "%s builds on %s, which is stale: %s", old.ID.Short(), id.Short(), stale[id]).
				Next("run 'neutron refresh %s' first, or 'neutron refresh --all'", id.Short())
		}
	}
	res, err := rebuild(ctx, s, old, below)
	if conflicts, ok := errors.AsType[intake.Conflicts](err); ok {
		return nil, fault.New(fault.ProjectStateMismatch, "%s conflicts with later changes to %w", old.ID.Short(), conflicts).
			Next("keep the other files with 'neutron narrow %s PATH...' and refresh that, or withdraw it and redo the change", old.ID.Short())
	} else if errors.Is(err, intake.ErrNoChange) {
		return &Refreshed{ID: old.ID, Outcome: InTree}, nil
	} else if err != nil {
		return nil, err
	}
	return &Refreshed{ID: res.ID, Outcome: Renewed, Supersedes: old.ID, After: res.After, Notes: append(notes, res.Notes...)}, nil
}

// newFooting returns what a refresh of old builds on: the latest version of its
// predecessor or, if that was turned down, whatever lay below.
func newFooting(s *dispatch.Session, old *refs.Artifact) (below stack, notes []string, err error) {
	seen := map[artifact.ID]bool{old.ID: true}
	for id := old.Predecessor; id != ""; {
		v := latest(s, id)
		switch {
		case v.damage != nil:
			return stack{}, nil, v.damage
		case v.applied:
			return stack{top: v.id}, notes, nil
		case v.open() && v.id != old.ID:
			below, err = stackAfter(s, string(v.id))
			s.Effect.Artifact = old.ID
			return below, notes, err
		case !v.closed() && v.artifact == nil:
			return stack{}, nil, notHere(old.ID, v.id)
		}
		notes = append(notes, fmt.Sprintf("it no longer builds on %s, which was %s", v.id.Short(), cmp.Or(closedStates[v.closing.Kind], Superseded)))
		if v.artifact == nil || seen[v.id] {
			break
		}
		seen[v.id], id = true, v.artifact.Predecessor
	}
	return stack{}, notes, nil
}

// rebuild merges old's change onto this working tree and a stack, and
// supersedes old with the result.
func rebuild(ctx context.Context, s *dispatch.Session, old *refs.Artifact, below stack) (*Proposed, error) {
	tree, err := below.open(ctx, s, s.Policy.Bind)
	if err != nil {
		return nil, err
	}
	reader := &intake.Reader{Repo: s.Repo, Tree: tree, Head: s.Head}
	changes, err := reader.Replay(ctx, intake.DeltasOf(old.Changes))
	if err != nil {
		return nil, err
	}
	here, err := checkout.Ensure(s.Repo)
	if err != nil {
		return nil, err
	}
	m := successorOf(old, changes)
	m.Predecessor, m.Bind, m.Checkout = below.top, s.Policy.Bind, here.ID
	if m.State, err = stateBefore(ctx, s, tree, m, false); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	res, err := supersede(s, old, m)
	if err != nil {
		return nil, err
	}
	res.Notes = reader.Notes
	if done := pathsLost(old, m); len(done) > 0 {
		res.Notes = append(res.Notes, "the change to "+safetext.List(done)+" is there already")
	}
	var unsure []artifact.Path
	for _, now := range changes {
		if then, found := old.Change(now.Path); found && !diff.SamePlace(s.Store, then, now) {
			unsure = append(unsure, now.Path)
		}
	}
	if len(unsure) > 0 {
		res.Notes = append(res.Notes, "check where the change has landed in "+safetext.List(unsure)+": the lines around it changed, or occur twice")
	}
	if old.Checkout != here.ID {
		res.Notes = append(res.Notes, fmt.Sprintf("%s was for checkout %s; the new version is for this one", old.ID.Short(), old.Checkout.Short()))
	}
	return res, nil
}

func refreshAll(ctx context.Context, s *dispatch.Session, _ struct{}) (*RefreshedQueue, error) {
	if err := s.Repo.NeedWorkTree(); err != nil {
		return nil, err
	}
	queue, err := list(ctx, s, ListRequest{})
	if err != nil {
		return nil, err
	}
	here, err := checkout.Ensure(s.Repo)
	if err != nil {
		return nil, err
	}
	res := &RefreshedQueue{Results: []Refreshed{}}
	replaced, made := map[artifact.ID]bool{}, map[artifact.ID]bool{}
	var failed []string
	var first *fault.Error
	for _, proposal := range queue.Proposals { // predecessors come first
		if !proposal.State.Open() || proposal.Stale == "" && !replaced[proposal.After] {
			continue
		}
		a, err := reload(s, proposal.ID)
		if err == nil && a.Checkout != here.ID {
			continue
		}
		var one *Refreshed
		if err == nil {
			a, err = Target{string(proposal.ID)}.loadOpen(s)
		}
		if err == nil {
			one, err = refreshStale(ctx, s, a, made)
		}
		if err != nil && ctx.Err() != nil {
			return res, ctx.Err()
		} else if err != nil {
			one = &Refreshed{ID: proposal.ID, Outcome: NotRenewed, Problem: err.Error()}
			failed, first = append(failed, proposal.ID.Short()), cmp.Or(first, fault.From(err))
		}
		if res.Results = append(res.Results, *one); one.Outcome == Renewed {
			replaced[proposal.ID], made[one.ID] = true, true
		}
	}
	s.Effect.Artifact, s.Effect.Evidence = "", "" // the notes name each one
	if first != nil {
		return res, fault.New(first.Code, "%s could not be refreshed", safetext.List(failed)).Next("%s", first.Hint)
	}
	return res, nil
}
