package worktree

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
)

// Entries maps paths to what a commit would hold there. A path with no file
// has the zero entry.
type Entries map[artifact.Path]git.Entry

// Observe hashes the given paths, trusting no timestamp. It stores no object.
func (t *Tree) Observe(ctx context.Context, paths []artifact.Path) (Entries, error) {
	return t.observe(ctx, paths, t.repo.Filters().Hash)
}

// Capture is Observe that also stores the blobs, so that they can be read.
func (t *Tree) Capture(ctx context.Context, paths []artifact.Path) (Entries, error) {
	if err := t.checkEachSize(ctx, paths); err != nil {
		return nil, err
	}
	return t.observe(ctx, paths, t.repo.Filters().Store)
}

type askGit func(context.Context, []git.File) (map[artifact.Path]git.Entry, error)

func (t *Tree) observe(ctx context.Context, paths []artifact.Path, ask askGit) (Entries, error) {
	entries := make(Entries, len(paths))
	var present []git.IndexEntry
	var infos []fs.FileInfo
	assumed := artifact.Manifest{Changes: t.assumed}
	for _, path := range paths {
		if change, found := assumed.Change(path); found {
			entries[path] = git.EntryOf(change.After)
			continue
		}
		info, err := t.find(path)
		if err != nil {
			return nil, err
		}
		tracked := t.Tracked(path)
		submodule := tracked.Mode == artifact.Submodule && info != nil && info.IsDir()
		switch entries[path] = (git.Entry{}); {
		case info == nil && tracked.SkipWorktree, submodule && !t.isRepository(path):
			entries[path] = tracked.Entry
		case submodule, info != nil && isFileOrLink(info):
			present, infos = append(present, tracked), append(infos, info)
		}
	}

	// A file with the very bytes of its index entry needs no conversion.
	same := make([]bool, len(present))
	inParallel(len(present), func(i int) { same[i] = ctx.Err() == nil && t.holds(present[i], infos[i]) })
	var unsure []git.File
	for i, tracked := range present {
		if same[i] {
			entries[tracked.Path] = tracked.Entry
		} else {
			unsure = append(unsure, tracked.File)
		}
	}
	answers, err := ask(ctx, unsure)
	maps.Copy(entries, answers)
	return entries, err
}

func isFileOrLink(info fs.FileInfo) bool {
	return info.Mode().IsRegular() || info.Mode().Type() == fs.ModeSymlink
}

func (t *Tree) isRepository(dir artifact.Path) bool {
	info, _ := t.lstat(dir + "/.git")
	return info != nil
}

func (t *Tree) holds(tracked git.IndexEntry, info fs.FileInfo) bool {
	if !tracked.Exists() || !t.modeAgrees(tracked.Mode, info) || tracked.Size != 0 && tracked.Size != uint32(info.Size()) {
		return false
	}
	if !info.Mode().IsRegular() {
		target, err := os.Readlink(t.abs(tracked.Path))
		return err == nil && git.BlobID([]byte(target)) == tracked.ID
	}
	file, err := os.Open(t.abs(tracked.Path))
	if err != nil {
		return false
	}
	defer file.Close()
	id, err := git.BlobIDOf(info.Size(), file)
	return err == nil && id == tracked.ID
}

// modeAgrees reports whether git would keep mode for the file that info describes.
func (t *Tree) modeAgrees(mode artifact.Mode, info fs.FileInfo) bool {
	switch mode {
	case artifact.Symlink:
		return info.Mode().Type() == fs.ModeSymlink || info.Mode().IsRegular() && !t.repo.Config.Bool("core.symlinks", true)
	case artifact.Regular, artifact.Executable:
		executable := info.Mode()&0o100 != 0
		return info.Mode().IsRegular() && (executable == (mode == artifact.Executable) || !t.repo.Config.Bool("core.filemode", true))
	default:
		return false
	}
}

// inParallel calls work for 0 to n-1, in one run of neighbours for each CPU.
func inParallel(n int, work func(i int)) {
	var group sync.WaitGroup
	step := n/runtime.GOMAXPROCS(0) + 1
	for start := 0; start < n; start += step {
		group.Go(func() {
			for i := start; i < min(start+step, n); i++ {
				work(i)
			}
		})
	}
	group.Wait()
}

// suspects returns the paths whose index entry cannot be taken on trust. It
// compares times to the nanosecond and looks at flagged entries too, because
// "git status" does neither.
func (t *Tree) suspects() []artifact.Path {
	trusted := make([]bool, len(t.index))
	for i, entry := range t.index {
		dir, _ := entry.Path.Split()
		racy := entry.Modified.Unix() >= t.indexTime.Unix()
		trusted[i] = t.isRealDir(dir) && !racy && !entry.AssumeUnchanged && !entry.SkipWorktree && !entry.IntentToAdd
	}
	inParallel(len(t.index), func(i int) {
		if entry := &t.index[i]; trusted[i] {
			info, _ := t.lstat(entry.Path)
			trusted[i] = info != nil && t.modeAgrees(entry.Mode, info) &&
				uint32(info.Size()) == entry.Size && (entry.Size != 0 || entry.ID == emptyBlob) &&
				info.ModTime().Equal(entry.Modified) && sameChangeTime(info, entry.Changed)
		}
	})
	paths := slices.Clone(t.untracked)
	for i, entry := range t.index {
		if !trusted[i] {
			paths = append(paths, entry.Path)
		}
	}
	return paths
}

// emptyBlob matters because git marks an entry as doubtful by zeroing its size.
var emptyBlob = git.BlobID(nil)
