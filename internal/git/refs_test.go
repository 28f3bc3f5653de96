package git_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/git"
)

const packedRef = "refs/neutron/applied"

var packedTime = time.Unix(1e9, 0)

// A new packed-refs can have the size and time of an earlier one, and its inode too.
// Where inodes are not reused, as on tmpfs, this test passes either way.
func TestRefMovedAndRepackedIsSeen(t *testing.T) {
	t.Parallel()
	checkMoveIsSeen(t, func(r *testrepo.Repo, _, to artifact.ObjectID, earlier os.FileInfo) { moveAndPack(r, to, earlier) })
}

// Git takes a packed-refs with the same inode and size, written in the same second, for the one that it has
// read. Rewriting the file in place gives that on any file system.
func TestRefRepackedInTheSameSecondIsSeen(t *testing.T) {
	t.Parallel()
	checkMoveIsSeen(t, func(r *testrepo.Repo, from, to artifact.ObjectID, _ os.FileInfo) {
		packed, later := r.Path(".git/packed-refs"), packedTime.Add(time.Second/2)
		content, err := os.ReadFile(packed)
		r.Check(err)
		r.Check(os.WriteFile(packed, []byte(strings.Replace(string(content), string(from)+" "+packedRef, string(to)+" "+packedRef, 1)), 0o600))
		r.Check(os.Chtimes(packed, later, later))
	})
}

// checkMoveIsSeen reads and updates a packed ref, lets another writer move it, and then does both again.
func checkMoveIsSeen(t *testing.T, move func(r *testrepo.Repo, from, to artifact.ObjectID, earlier os.FileInfo)) {
	t.Helper()
	r := testrepo.New(t)
	r.Git("config", "core.trustCtime", "false") // as if all of this took under a second
	var commits []artifact.ObjectID
	for _, file := range []string{"one", "two", "three"} {
		r.Write(file, file)
		r.Commit("Add " + file)
		commits = append(commits, artifact.ObjectID(r.Git("rev-parse", "HEAD")))
	}
	old, theirs, ours := commits[0], commits[1], commits[2]
	first := moveAndPack(r, old, nil)
	repo := r.Store().Git()
	if tips, err := repo.Refs(packedRef); err != nil || tips[packedRef] != old {
		t.Fatalf("the ref is %v (%v), want %s", tips, err, old)
	}
	if err := repo.UpdateRefs(git.RefUpdate{Name: packedRef, Old: old, New: old}); err != nil {
		t.Fatal(err)
	}

	move(r, old, theirs, first)
	if tips, err := repo.Refs(packedRef); err != nil || tips[packedRef] != theirs {
		t.Errorf("the ref is %v (%v), want %s", tips, err, theirs)
	}
	if repo.UpdateRefs(git.RefUpdate{Name: packedRef, Old: old, New: ours}) == nil {
		t.Error("an update from the old value overwrote another writer's")
	}
	if err := repo.UpdateRefs(git.RefUpdate{Name: packedRef, Old: theirs, New: ours}); err != nil {
		t.Errorf("an update from the current value failed: %v", err)
	}
}

// moveAndPack moves a ref and packs it. The new packed-refs has a fixed time, and the inode of an earlier
// one if the file system hands that out again.
func moveAndPack(r *testrepo.Repo, to artifact.ObjectID, earlier os.FileInfo) os.FileInfo {
	r.Git("update-ref", packedRef, string(to))
	r.Git("pack-refs", "--all")
	packed := r.Path(".git/packed-refs")
	content, err := os.ReadFile(packed)
	r.Check(err)
	for n := 0; earlier != nil && n < 200; n++ {
		candidate := fmt.Sprint(packed, "-", n)
		r.Check(os.WriteFile(candidate, content, 0o600))
		if info, err := os.Stat(candidate); err == nil && os.SameFile(earlier, info) {
			r.Check(os.Rename(candidate, packed))
			break
		}
	}
	r.Check(os.Chtimes(packed, packedTime, packedTime))
	info, err := os.Stat(packed)
	r.Check(err)
	return info
}
