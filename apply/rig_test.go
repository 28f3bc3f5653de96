//go:build unix

package apply

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// node is a file, a symlink or a directory.
type node struct {
	mode fs.FileMode
	data string
}

func plainFile(data string) node { return node{0o644, data} }
func linkTo(target string) node  { return node{fs.ModeSymlink, target} }

// picture is what lies below a directory, by slash-separated path.
type picture map[string]node

func (p picture) String() string {
	var text strings.Builder
	for _, path := range slices.Sorted(maps.Keys(p)) {
		fmt.Fprintf(&text, "%s %v %q\n", path, p[path].mode, p[path].data)
	}
	return text.String()
}

// only returns the part whose paths keep accepts.
func (p picture) only(keep func(string) bool) picture {
	part := maps.Clone(p)
	maps.DeleteFunc(part, func(path string, _ node) bool { return !keep(path) })
	return part
}

func under(dir, path string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

func inWorkTree(path string) bool { return !under(".git", path) }

// gitWrites reports whether git, and not the FS, changes a path.
func gitWrites(path string) bool { return under(".git/refs", path) || path == ".git/index" }

// rig is a repository with one proposal. Its clock and transaction id are
// fixed, so that equal histories leave equal bytes.
type rig struct {
	*testrepo.Repo
	store    *refs.Store
	now      time.Time
	tx       refs.TransactionID
	artifact *refs.Artifact
	approval refs.Note
}

// newRig commits the files, and proposes and approves the edits. In those, the
// zero node deletes.
func newRig(t *testing.T, files, edits picture) *rig {
	r := &rig{Repo: testrepo.New(t), now: time.Now().Truncate(time.Second), tx: refs.NewTransactionID()}
	// Git's own syncs cost nothing in memory.
	if dir, err := os.MkdirTemp("/dev/shm", "neutron-test-"); err == nil {
		t.Cleanup(func() { os.RemoveAll(dir) })
		r.Dir = dir
		r.Git("init", "--quiet", "--template=")
	}
	r.Write(string(verify.PolicyPath), testrepo.Policy(""))
	r.paint(files)
	r.Commit("Start")
	r.store = r.Store()
	r.propose(edits)
	r.approve()
	return r
}

func (r *rig) propose(edits picture) {
	repo, batch, now := r.store.Git(), r.store.Git().NewBatch(), r.look()
	content := func(n node) artifact.Content {
		mode := artifact.Regular
		switch {
		case n == node{} || n.mode.IsDir():
			return artifact.Content{}
		case n.mode.Type() == fs.ModeSymlink:
			mode = artifact.Symlink
		case n.mode&0o100 != 0:
			mode = artifact.Executable
		}
		c, err := batch.Stream(mode, int64(len(n.data)), git.FromBytes([]byte(n.data)))
		r.Check(err)
		return c
	}
	here, err := checkout.Ensure(repo)
	r.Check(err)
	m := &artifact.Manifest{
		Project: testrepo.Project, Checkout: here.ID, Proposer: "someone", Time: r.now, Bind: artifact.BindTree, Message: "Change",
	}
	for _, path := range slices.Sorted(maps.Keys(edits)) {
		m.Changes = append(m.Changes, artifact.Change{Path: artifact.Path(path), Before: content(now[path]), After: content(edits[path])})
	}
	r.Check(repo.StoreObjects(batch))
	tree, err := worktree.Open(context.Background(), repo, m.Bind)
	r.Check(err)
	state, err := tree.State(context.Background(), m.Paths())
	r.Check(err)
	m.State = state.Digest()
	id, err := refs.KeeperOf(r.store.Git()).Propose(m)
	r.Check(err)
	r.artifact, err = r.refsNow().Artifact(id)
	r.Check(err)
}

func (r *rig) refsNow() *refs.Snapshot {
	snap, err := r.store.Snapshot()
	r.Check(err)
	return snap
}

func (r *rig) note(n refs.Note) refs.Note {
	n.Artifact, n.Project, n.Time, n.Author = r.artifact.ID, testrepo.Project, r.now, "Admin <"+testrepo.Admin.Email()+">"
	n, err := n.Sign(context.Background(), testrepo.Admin)
	r.Check(err)
	r.Check(refs.KeeperOf(r.store.Git()).AddNote(r.artifact, n))
	return n
}

func (r *rig) approve() {
	head, err := r.store.Git().Head()
	r.Check(err)
	policy, err := verify.PolicyAt(r.store, head.ID)
	r.Check(err)
	r.approval = r.note(refs.Note{Kind: refs.Approval, Expires: r.now.Add(time.Hour), Policy: policy.Digest, Checkout: r.artifact.Checkout})
}

func (r *rig) system(files disk.FS) system { return system{files, func() time.Time { return r.now }} }

func (r *rig) apply(ctx context.Context, files disk.FS) (Result, error) {
	return r.system(files).apply(ctx, r.store, Request{
		ID: r.artifact.ID, Signer: testrepo.Developer, Author: "Developer <" + testrepo.Developer.Email() + ">", Transaction: r.tx,
	})
}

func (r *rig) recover(files disk.FS) (Result, error) {
	return r.system(files).recover(context.Background(), r.store, RecoverOptions{})
}

func (r *rig) history() *refs.History {
	history, err := r.refsNow().History(r.artifact.ID)
	r.Check(err)
	return history
}

// look returns all that a transaction can change, apart from git's objects.
func (r *rig) look() picture { return r.lookBelow(".") }

func (r *rig) lookBelow(dir string) picture {
	p := picture{}
	r.Check(filepath.WalkDir(r.Path(dir), func(name string, entry fs.DirEntry, err error) error {
		path := strings.TrimPrefix(name, r.Dir+"/")
		switch {
		case err != nil || name == r.Dir || path == ".git":
			return err
		case inWorkTree(path) || gitWrites(path) || under(".git/neutron", path):
			p[path] = r.nodeAt(path)
		case entry.IsDir():
			return fs.SkipDir
		}
		return nil
	}))
	return p
}

func (r *rig) workTree() picture { return r.look().only(inWorkTree) }

func (r *rig) nodeAt(path string) node {
	info, err := os.Lstat(r.Path(path))
	r.Check(err)
	if target, err := os.Readlink(r.Path(path)); err == nil {
		return linkTo(target)
	}
	if !info.Mode().IsRegular() {
		return node{mode: info.Mode()}
	}
	data, err := os.ReadFile(r.Path(path))
	r.Check(err)
	return node{info.Mode(), string(data)}
}

// paint adds p to what is there.
func (r *rig) paint(p picture) {
	for _, path := range slices.Sorted(maps.Keys(p)) {
		n, name := p[path], r.Path(path)
		r.Check(os.MkdirAll(filepath.Dir(name), 0o777))
		switch n.mode.Type() {
		case fs.ModeSymlink:
			r.Check(os.Symlink(n.data, name))
			continue
		case fs.ModeDir:
			r.Check(os.MkdirAll(name, 0o777))
		default:
			r.Check(os.WriteFile(name, []byte(n.data), 0o600))
		}
		r.Check(os.Chmod(name, n.mode))
	}
}

// reset makes the repository look like p again.
func (r *rig) reset(p picture) {
	now := r.look()
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(now))) {
		if want := p[path]; want != now[path] && (!want.mode.IsDir() || !now[path].mode.IsDir()) {
			r.Check(os.Remove(r.Path(path)))
		}
	}
	r.paint(p.only(func(path string) bool { return p[path] != now[path] }))
}
