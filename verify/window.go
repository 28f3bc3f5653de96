package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// windows finds what a base's history has done to a path since some commit.
//
// A receipt cannot have been used by a commit that existed when it was made. So
// only the base's commits since the receipt's HEAD matter, and usually none of them
// touches the path. With no such commit to go by, all since the policy do.
type windows struct {
	*ledger
	base artifact.ObjectID

	forks   map[artifact.ObjectID]artifact.ObjectID // see noteFork
	since   map[artifact.ObjectID][]git.Commit
	changed map[dirKey]map[string]versions
	found   map[windowKey][]edit
	root    *artifact.ObjectID // see rootOfTrust
}

type windowKey struct {
	start artifact.ObjectID // empty for all of history
	path  artifact.Path
}

func newWindows(ledger *ledger, base artifact.ObjectID) *windows {
	return &windows{
		ledger: ledger, base: base, forks: map[artifact.ObjectID]artifact.ObjectID{}, since: map[artifact.ObjectID][]git.Commit{},
		changed: map[dirKey]map[string]versions{}, found: map[windowKey][]edit{},
	}
}

// noteFork finds, for a commit that is not in the base's history, an earlier one
// that has just as much of it. That saves a walk for each. Parents come first.
func (w *windows) noteFork(commit git.Commit) {
	var forks []artifact.ObjectID
	for _, parent := range commit.Parents {
		forks = append(forks, cmp.Or(w.forks[parent], parent))
	}
	if slices.Contains(forks, w.base) {
		w.forks[commit.ID] = w.base
	} else if forks = slices.Compact(forks); len(forks) == 1 {
		w.forks[commit.ID] = forks[0]
	}
}

// containsBase reports whether a commit is the base, or was noted as having it in its history.
func (w *windows) containsBase(id artifact.ObjectID) bool {
	return id != "" && (id == w.base || w.base != "" && w.forks[id] == w.base)
}

// edits returns the changes to path in the base's history and not in start's,
// oldest first. The empty start is the root of trust.
func (w *windows) edits(ctx context.Context, start artifact.ObjectID, path artifact.Path) ([]edit, error) {
	if w.containsBase(start) {
		return nil, nil
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	key := windowKey{cmp.Or(w.forks[start], start), path}
	if edits, asked := w.found[key]; asked {
		return edits, nil
	}
	var commits []git.Commit
	var err error
	if start != "" {
		commits, err = w.commitsSince(key.start)
	} else {
		commits, err = w.commitsEver(ctx, path)
	}
	if err != nil {
		return nil, err
	}
	var edits []edit
	for i := range commits {
		own, err := w.editsBy(&commits[i], path)
		if err != nil {
			return nil, err
		}
		edits = append(edits, own...)
	}
	w.found[key] = edits
	return edits, nil
}

func (w *windows) commitsSince(start artifact.ObjectID) ([]git.Commit, error) {
	if commits, known := w.since[start]; known {
		return commits, nil
	}
	commit, err := w.graph.Commit(start)
	if err != nil {
		return nil, err
	}
	var commits []git.Commit
	if !slices.ContainsFunc(commit.Parents, w.containsBase) {
		if commits, err = w.graph.Since(start, w.base); err != nil {
			return nil, err
		}
	}
	if w.since[start] = commits; len(commits) == 0 {
		w.forks[start] = w.base
	}
	return commits, nil
}

// commitsEver returns the commits that change path, apart from those from before the policy.
func (w *windows) commitsEver(ctx context.Context, path artifact.Path) ([]git.Commit, error) {
	if w.repo.Shallow {
		return nil, fmt.Errorf("%w: older commits may have used the receipts for %s", git.ErrBadObject, path)
	}
	root, err := w.rootOfTrust(ctx)
	if err != nil {
		return nil, err
	}
	ids, err := w.repo.Commits(ctx, root, w.base, path)
	commits := make([]git.Commit, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		commits[i], err = w.graph.Commit(ids[i])
	}
	return commits, err
}

// rootOfTrust returns the commit that added the policy, or "" if several did.
func (w *windows) rootOfTrust(ctx context.Context) (artifact.ObjectID, error) {
	if w.root != nil {
		return *w.root, nil
	}
	ids, err := w.repo.Commits(ctx, "", w.base, PolicyPath)
	if err != nil {
		return "", err
	}
	var roots []artifact.ObjectID
	for _, id := range ids {
		commit, err := w.graph.Commit(id)
		if err != nil {
			return "", err
		}
		edits, err := w.editsBy(&commit, PolicyPath)
		if err != nil {
			return "", err
		}
		if len(edits) == len(commit.Parents) && !slices.ContainsFunc(edits, func(e edit) bool { return e.Before.Exists() }) {
			roots = append(roots, id)
		}
	}
	if w.root = new(artifact.ObjectID); len(roots) == 1 {
		*w.root = roots[0]
	}
	return *w.root, nil
}
