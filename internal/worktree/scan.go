package worktree

import (
	"context"
	"io/fs"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// scan reads the index and, for a whole tree, finds the untracked files and the
// doubtful ones: those whose index entry cannot be taken on trust.
func (t *Tree) scan(ctx context.Context) error {
	whole, monitored := t.bind == artifact.BindTree, t.repo.Monitored()
	var reported []artifact.Path
	var group errgroup.Group
	group.Go(func() (err error) {
		if whole && monitored {
			reported, t.untracked, t.nested, err = t.repo.Status(ctx)
		} else if whole {
			t.untracked, t.nested, err = t.repo.Untracked(ctx)
		}
		return err
	})
	group.Go(func() error {
		index, err := t.repo.Index(ctx)
		if t.index, t.indexTree = index.Entries, index.Tree; err != nil || !whole {
			return err
		}
		doubted := make([]bool, len(t.index))
		for i := range t.index {
			e := &t.index[i]
			racy := e.Modified.Seconds() >= index.Written.Unix()
			// Git marks an entry as doubtful by zeroing its size.
			doubted[i] = racy || e.AssumeUnchanged || e.SkipWorktree || e.IntentToAdd || e.Size == 0 && e.ID != emptyBlob || e.Mode == artifact.Submodule
		}
		if !monitored {
			t.compareStamps(ctx, doubted)
		}
		for i, is := range doubted {
			if is {
				t.doubtful = append(t.doubtful, t.index[i].Path)
			}
		}
		return ctx.Err()
	})
	err := group.Wait()
	t.doubtful = append(t.doubtful, reported...)
	return err
}

var emptyBlob = git.BlobID(nil)

// stamps is the part of a file's status that the index records.
type stamps struct {
	mode              fs.FileMode
	size              int64
	modified, changed git.Stamp // changed is zero where the system has no such time
}

// compareStamps doubts each entry whose file is not as the index saw it. It
// compares times to the nanosecond, which "git status" does not.
func (t *Tree) compareStamps(ctx context.Context, doubted []bool) {
	const neighbours = 512
	inParallel((len(t.index)+neighbours-1)/neighbours, func(run int) {
		dirs := newDirStack(t.repo.Root)
		defer dirs.close()
		for i := run * neighbours; i < min((run+1)*neighbours, len(t.index)) && ctx.Err() == nil; i++ {
			if e := &t.index[i]; !doubted[i] {
				now, found := dirs.stat(e.Path)
				doubted[i] = !found || !t.modeAgrees(e.Mode, now.mode) || uint32(now.size) != e.Size ||
					now.modified != e.Modified || now.changed != e.Changed && now.changed != 0
			}
		}
	})
}

// inParallel calls work for 0 to n-1, on every CPU.
func inParallel(n int, work func(i int)) {
	var group sync.WaitGroup
	var next atomic.Int64
	for range min(n, runtime.GOMAXPROCS(0)) {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				work(i)
			}
		})
	}
	group.Wait()
}
