package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// past answers whether the history of a range's base has used a receipt.
//
// A receipt cannot have been used by a commit that existed when it was made.
// So it is enough to look at the base's commits since the receipt's HEAD, and
// usually none of them touches the path. If one does, or that HEAD is unknown
// here, the path's whole history is replayed.
type past struct {
	repo   *git.Repo
	ledger *ledger
	policy *Policy
	base   artifact.ObjectID

	forks        map[artifact.ObjectID]artifact.ObjectID      // see noteFork
	touchedSince map[artifact.ObjectID]map[artifact.Path]bool // nil if the commit is unknown
	replayed     map[artifact.Path]map[artifact.ID]artifact.ObjectID
}

func newPast(ledger *ledger, policy *Policy, base artifact.ObjectID) *past {
	return &past{
		repo: ledger.repo, ledger: ledger, policy: policy, base: base,
		forks:        map[artifact.ObjectID]artifact.ObjectID{},
		touchedSince: map[artifact.ObjectID]map[artifact.Path]bool{},
		replayed:     map[artifact.Path]map[artifact.ID]artifact.ObjectID{},
	}
}

// noteFork finds, for a commit of the range, an earlier one that has just as much
// of the base's history. That saves asking git about each. Parents come first.
func (p *past) noteFork(commit git.Commit) {
	var forks []artifact.ObjectID
	for _, parent := range commit.Parents {
		forks = append(forks, cmp.Or(p.forks[parent], parent))
	}
	if slices.Contains(forks, p.base) {
		p.forks[commit.ID] = p.base
	} else if forks = slices.Compact(forks); len(forks) == 1 {
		p.forks[commit.ID] = forks[0]
	}
}

// spentBy returns the commit in the base's history that used l, or "".
func (p *past) spentBy(ctx context.Context, l link) (artifact.ObjectID, error) {
	if p.policy == nil {
		return "", nil
	}
	suspect := false
	for _, since := range l.startingPoints() {
		touched, err := p.touched(ctx, cmp.Or(p.forks[since], since))
		if err != nil {
			return "", err
		}
		suspect = suspect || touched == nil || touched[l.Path]
	}
	if !suspect {
		return "", nil
	}
	if p.replayed[l.Path] == nil {
		spent, err := p.replay(ctx, l.Path)
		if err != nil {
			return "", err
		}
		p.replayed[l.Path] = spent
	}
	return p.replayed[l.Path][l.ID], nil
}

func (p *past) touched(ctx context.Context, since artifact.ObjectID) (map[artifact.Path]bool, error) {
	if paths, known := p.touchedSince[since]; known || since == "" {
		return paths, nil
	}
	if _, err := p.repo.ReadCommit(since); errors.Is(err, git.ErrBadObject) {
		p.touchedSince[since] = nil
		return nil, nil
	}
	paths := map[artifact.Path]bool{}
	if p.followsBase(since) {
		p.touchedSince[since] = paths
		return paths, nil
	}
	commits, err := p.repo.ReadRange(ctx, since, p.base)
	if err != nil {
		return nil, err
	}
	for _, commit := range commits {
		deltas, err := p.repo.ChangesOf(commit)
		if err != nil {
			return nil, err
		}
		for _, delta := range deltas {
			paths[delta.Path] = true
		}
	}
	p.touchedSince[since] = paths
	return paths, nil
}

// followsBase looks for a quick proof that a commit has all of the base's history,
// as those from before a squash or a rewording do. Dates only say when to give up.
func (p *past) followsBase(id artifact.ObjectID) bool {
	const patience = 1000
	base, _ := p.repo.ReadCommit(p.base)
	var passed []artifact.ObjectID
	for id != p.base && p.forks[id] != p.base {
		commit, err := p.repo.ReadCommit(id)
		if err != nil || len(commit.Parents) == 0 || commit.Time.Before(base.Time) || len(passed) == patience {
			return false
		}
		passed, id = append(passed, id), commit.Parents[0]
	}
	for _, id := range passed {
		p.forks[id] = p.base
	}
	return true
}

// replay hands out the path's receipts to the base's commits, oldest first.
func (p *past) replay(ctx context.Context, path artifact.Path) (map[artifact.ID]artifact.ObjectID, error) {
	if p.repo.Shallow {
		return nil, fmt.Errorf("%w: older commits may have used the receipts for %s", git.ErrBadObject, path)
	}
	commits, err := p.repo.Commits(ctx, "", p.base, path)
	if err != nil {
		return nil, err
	}
	spent := map[artifact.ID]artifact.ObjectID{}
	for _, id := range commits {
		commit, err := p.repo.ReadCommit(id)
		if err != nil {
			return nil, err
		}
		delta, governed, err := p.changeIn(commit, path)
		if err == nil && governed {
			err = p.charge(ctx, commit, delta, spent)
		}
		if err != nil {
			return nil, err
		}
	}
	return spent, nil
}

// charge marks the receipts that one past change has used.
func (p *past) charge(ctx context.Context, commit git.Commit, delta git.Delta, spent map[artifact.ID]artifact.ObjectID) error {
	usable := func(l link) error {
		if spent[l.ID] != "" || !slices.ContainsFunc(l.startingPoints(), func(start artifact.ObjectID) bool {
			return slices.Contains(commit.Parents, start) || !p.ledger.reaches(start, commit.ID)
		}) {
			return unusable{}
		}
		return p.ledger.flaw(p.policy, l.applied)
	}
	found, err := p.ledger.explain(ctx, delta, commit.Time, usable)
	if err := ignoreUnusable(err); err != nil {
		return err
	}
	for _, l := range found.links {
		spent[l.ID] = commit.ID
	}
	// The commit may also be one step of an attested span. Whichever step completes
	// the attested change has used it.
	attested, err := p.ledger.attestationsOf(delta.Path)
	for _, l := range attested {
		if err != nil || usable(l) != nil {
			continue
		}
		var complete bool
		if complete, err = p.ledger.contains(ctx, delta.After, l); complete {
			spent[l.ID] = commit.ID
		}
	}
	return err
}

// changeIn returns a commit's own change to path, and whether receipts could
// have been spent on it: the project had a policy, and no parent had the result.
func (p *past) changeIn(commit git.Commit, path artifact.Path) (delta git.Delta, governed bool, err error) {
	delta.Path = path
	if delta.After, err = p.repo.FileAt(commit.Tree, path); err != nil {
		return delta, false, err
	}
	for _, parentID := range slices.Backward(commit.Parents) {
		parent, err := p.repo.ReadCommit(parentID)
		if err != nil {
			return delta, false, err
		}
		if delta.Before, err = p.repo.FileAt(parent.Tree, path); err != nil || delta.Before == delta.After {
			return delta, false, err
		}
		policy, err := p.repo.FileAt(parent.Tree, PolicyPath)
		if err != nil {
			return delta, false, err
		}
		governed = governed || policy.Exists()
	}
	return delta, governed, nil
}
