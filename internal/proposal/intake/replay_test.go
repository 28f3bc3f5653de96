package intake_test

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/proposal/intake"
)

// diverge commits what each function does, on two branches, and replays the first onto the second's commit.
func diverge(t *testing.T, theirs, ours func(*testrepo.Repo)) (*git.Repo, artifact.Changes, error) {
	t.Parallel()
	r := testrepo.New(t)
	r.Write("a.txt", "one\ntwo\nthree\nfour\nfive\n")
	r.Commit("Start")
	r.Git("checkout", "--quiet", "-b", "theirs")
	theirs(r)
	r.Commit("Theirs")
	r.Git("checkout", "--quiet", "-b", "ours", "HEAD~1")
	ours(r)
	r.Commit("Ours")
	repo := r.Store().Git()
	tip, err := repo.Head()
	r.Check(err)
	r.Git("checkout", "--quiet", "HEAD~1") // the working tree must not count
	changes, err := (&intake.Reader{Repo: repo, Head: tip}).Commits(t.Context(), "theirs")
	return repo, changes, err
}

func TestReplayOntoACommitFollowsARename(t *testing.T) {
	repo, changes, err := diverge(t, func(r *testrepo.Repo) {
		r.Write("a.txt", "ONE\ntwo\nthree\nfour\nfive\n")
	}, func(r *testrepo.Repo) {
		r.Check(os.Remove(r.Path("a.txt")))
		r.Write("b.txt", "one\ntwo\nthree\nfour\nFIVE\n")
	})
	if err != nil || !slices.Equal(changes.Paths(), []artifact.Path{"b.txt"}) {
		t.Fatalf("got %v, %v", changes, err)
	}
	if got, err := repo.ReadBlob(changes[0].After.Object, 100); string(got) != "ONE\ntwo\nthree\nfour\nFIVE\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestReplayOntoACommitDisplacesNothing(t *testing.T) {
	_, _, err := diverge(t, func(r *testrepo.Repo) {
		r.Check(os.Remove(r.Path("a.txt")))
		for _, name := range []string{"a.txt/fits", "dir", "file/below"} {
			r.Write(name, name)
		}
	}, func(r *testrepo.Repo) {
		r.Write("dir/inside", "inside")
		r.Write("file", "file")
	})
	if got, _ := errors.AsType[intake.Conflicts](err); !slices.Equal(got, intake.Conflicts{"dir", "file/below"}) {
		t.Errorf("got %v", err)
	}
}
