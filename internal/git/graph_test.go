package git_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/git"
)

// randomGraph returns commits, parents first, and the history of each.
func randomGraph(r *testrepo.Repo, repo *git.Repo, rng *rand.Rand, date func(n int) int) ([]artifact.ObjectID, map[artifact.ObjectID][]artifact.ObjectID) {
	batch := repo.NewBatch()
	tree, err := batch.EditTree("", map[string]git.Entry{"a": batch.Blob(nil)})
	r.Check(err)
	var ids []artifact.ObjectID
	histories := map[artifact.ObjectID][]artifact.ObjectID{}
	for n := range 40 {
		var parents, history []artifact.ObjectID
		for _, back := range rng.Perm(min(n, 6))[:min(n, 1+rng.IntN(2))] {
			parents = append(parents, ids[n-1-back])
			history = append(history, histories[ids[n-1-back]]...)
		}
		id, err := batch.Commit(tree, fmt.Sprint("commit ", n), time.Unix(int64(1e9+date(n)), 0), parents...)
		r.Check(err)
		ids, histories[id] = append(ids, id), slices.Compact(slices.Sorted(slices.Values(append(history, id))))
	}
	r.Check(repo.StoreObjects(batch))
	return ids, histories
}

func TestWrongDatesHideNothingFromAWalk(t *testing.T) {
	r, rng := testrepo.New(t), rand.New(rand.NewPCG(1, 0))
	repo := r.Store().Git()
	for name, date := range map[string]func(int) int{
		"in order": func(n int) int { return n }, "equal": func(int) int { return 0 },
		"wrong: backwards": func(n int) int { return -n }, "wrong: random": func(int) int { return rng.IntN(40) },
	} {
		ids, histories := randomGraph(r, repo, rng, date)
		graph := repo.NewGraph()
		for _, old := range ids {
			for _, tip := range ids {
				commits, err := graph.Since(old, tip)
				r.Check(err)
				if found, err := graph.IsAncestor(old, tip); err != nil || found != slices.Contains(histories[tip], old) {
					t.Fatalf("dates %s: IsAncestor gives %t, %v", name, found, err)
				}
				want := slices.DeleteFunc(slices.Clone(histories[tip]), func(id artifact.ObjectID) bool { return slices.Contains(histories[old], id) })
				missed := slices.ContainsFunc(want, func(id artifact.ObjectID) bool {
					return !slices.ContainsFunc(commits, func(c git.Commit) bool { return c.ID == id })
				})
				if missed || len(commits) > len(want) && !strings.HasPrefix(name, "wrong") {
					t.Fatalf("dates %s: got %d commits, want %d; some missed: %t", name, len(commits), len(want), missed)
				}
			}
		}
	}
}

func TestOutlineHasEachFirstParentsHistoryFirst(t *testing.T) {
	r := testrepo.New(t)
	repo := r.Store().Git()
	ids, histories := randomGraph(r, repo, rand.New(rand.NewPCG(2, 0)), func(n int) int { return -n })
	outline, err := repo.OutlineRange(context.Background(), "", ids[len(ids)-1])
	r.Check(err)
	for at := len(outline) - 1; at > 0; at = outline[at].Parents[0] {
		commit, err := repo.ReadCommit(outline[at].ID)
		r.Check(err)
		if len(histories[commit.ID]) != at+1 || outline[at].Subject != commit.Subject() || outline[outline[at].Parents[0]].ID != commit.Parents[0] {
			t.Fatalf("%+v is at %d, and has a history of %d", outline[at], at, len(histories[commit.ID]))
		}
	}
}
