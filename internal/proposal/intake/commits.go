package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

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

// Conflicts is the cause of a refusal by Replay: the paths that did not merge.
type Conflicts []artifact.Path

func (c Conflicts) Error() string { return safetext.List(c) }

// Replay applies deltas on top of the working tree. A file that has changed there too is merged, and one
// conflict refuses the whole change.
func (r *Reader) Replay(ctx context.Context, deltas []git.Delta) ([]artifact.Change, error) {
	paths := make([]artifact.Path, len(deltas))
	for i, delta := range deltas {
		var err error
		if paths[i], err = artifact.ParsePath(string(delta.Path)); err != nil {
			return nil, err
		}
	}
	base, err := r.Tree.Capture(ctx, paths)
	if err != nil {
		return nil, err
	}
	want := make(map[artifact.Path]wanted, len(deltas))
	var conflicts []artifact.Path
	var unreachable error
	for _, delta := range deltas {
		merged, err := r.Repo.MergeFile(ctx, delta.Before, base[delta.Path], delta.After)
		switch {
		case errors.Is(err, git.ErrConflict):
			conflicts, unreachable = append(conflicts, delta.Path), cmp.Or(unreachable, r.Tree.CheckReadable(delta.Path))
		case err != nil:
			return nil, err
		case merged.Data != nil:
			want[delta.Path] = wanted{mode: merged.Mode, size: int64(len(merged.Data)), open: git.FromBytes(merged.Data)}
			r.Notes = append(r.Notes, fmt.Sprintf("%s: merged with the working tree's other changes", delta.Path))
		default:
			want[delta.Path] = stored(merged.Entry)
		}
	}
	if len(conflicts) > 0 {
		return nil, cmp.Or(unreachable, error(fault.New(fault.InvalidInput, "the change conflicts with the working tree in %w", Conflicts(conflicts)).
			Next("redo it on top of the present files, then propose it again")))
	}
	r.Message = strings.TrimSpace(r.Message)
	return r.changes(ctx, base, want)
}
