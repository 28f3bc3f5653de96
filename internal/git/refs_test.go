package git_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/git"
)

// A new packed-refs can have the size and time of an earlier one, and its inode too.
// Where inodes are not reused, this test passes either way.
func TestRefMovedAndRepackedIsSeen(t *testing.T) {
	t.Parallel()
	const name = "refs/neutron/applied"
	r := testrepo.New(t)
	r.Git("config", "core.trustCtime", "false") // as if all of this took under a second
	var commits []artifact.ObjectID
	for _, file := range []string{"one", "two", "three"} {
		r.Write(file, file)
		r.Commit("Add " + file)
		commits = append(commits, artifact.ObjectID(r.Git("rev-parse", "HEAD")))
	}
	old, theirs, ours := commits[0], commits[1], commits[2]
	first := moveAndPack(t, r, name, old, nil)
	repo := r.Store().Git()
	if tips, err := repo.Refs(name); err != nil || tips[name] != old {
		t.Fatalf("the ref is %v (%v), want %s", tips, err, old)
	}
	if err := repo.UpdateRefs(git.RefUpdate{Name: name, Old: old, New: old}); err != nil {
		t.Fatal(err)
	}

	moveAndPack(t, r, name, theirs, first)
	if tips, err := repo.Refs(name); err != nil || tips[name] != theirs {
		t.Errorf("the ref is %v (%v), want %s", tips, err, theirs)
	}
	if repo.UpdateRefs(git.RefUpdate{Name: name, Old: old, New: ours}) == nil {
		t.Error("an update from the old value overwrote another writer's")
	}
	if err := repo.UpdateRefs(git.RefUpdate{Name: name, Old: theirs, New: ours}); err != nil {
		t.Errorf("an update from the current value failed: %v", err)
	}
}

// moveAndPack moves a ref and packs it. The new packed-refs has a fixed time, and the inode of an earlier
// one if the file system hands that out again.
func moveAndPack(t *testing.T, r *testrepo.Repo, name string, to artifact.ObjectID, earlier os.FileInfo) os.FileInfo {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	r.Git("update-ref", name, string(to))
	r.Git("pack-refs", "--all")
	packed := filepath.Join(r.Dir, ".git", "packed-refs")
	content, err := os.ReadFile(packed)
	check(err)
	for n := 0; earlier != nil && n < 200; n++ {
		candidate := fmt.Sprint(packed, "-", n)
		check(os.WriteFile(candidate, content, 0o600))
		if info, err := os.Stat(candidate); err == nil && os.SameFile(earlier, info) {
			check(os.Rename(candidate, packed))
			break
		}
	}
	check(os.Chtimes(packed, time.Unix(1e9, 0), time.Unix(1e9, 0)))
	info, err := os.Stat(packed)
	check(err)
	return info
}
