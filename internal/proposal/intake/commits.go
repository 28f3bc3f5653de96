package intake

import (
	"context"
	"errors"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/safetext"
)

// Commits reads what one commit, or the commits of A..B, changed.
func (r *Reader) Commits(ctx context.Context, revisions string) ([]artifact.Change, error) {
	deltas, err := r.Deltas(revisions)
	if err != nil {
		return nil, err
	}
	return r.Replay(ctx, deltas)
}

// Deltas is the part of Commits that needs no working tree.
func (r *Reader) Deltas(revisions string) ([]git.Delta, error) {
	from, to, err := r.endpoints(revisions)
	if errors.Is(err, git.ErrBadObject) && r.Repo.Shallow {
		return nil, fault.New(fault.HistoryIncomplete, "this shallow clone lacks the commit before %q", revisions).Next("run 'git fetch --unshallow'")
	} else if err != nil {
		return nil, err
	}
	return r.Repo.DiffTreesUpTo(from.Tree, to.Tree, artifact.MaxChanges)
}

func (r *Reader) endpoints(revisions string) (from, to git.Commit, err error) {
	left, right, isRange := git.CutRange(revisions)
	tip, err := r.Repo.NeedCommit(right)
	if err == nil {
		to, err = r.Repo.ReadCommit(tip)
	}
	if err != nil {
		return from, to, err
	}
	if !isRange {
		if len(to.Parents) > 1 {
			return from, to, fault.New(fault.InvalidInput, "%q is a merge, so what it changed depends on the parent", revisions).
				Next("name the parent, as in --from %s", safetext.ShellWord(revisions+"^1.."+revisions))
		}
		r.Message = to.Message
		from, err = r.Repo.FirstParent(to)
		return from, to, err
	}
	start, err := r.Repo.NeedCommit(left)
	if err != nil {
		return from, to, err
	}
	fork, err := r.Repo.ForkPoint(start, tip)
	if err != nil {
		return from, to, err
	}
	if len(to.Parents) == 1 && to.Parents[0] == fork {
		r.Message = to.Message
	}
	from, err = r.Repo.ReadCommit(fork)
	return from, to, err
}
