package draft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/worktree"
)

// Start copies the checkout into a draft, puts the seed on top, and returns the draft locked. The caller must
// Save it. tell gets a warning for each thing that could not be copied.
func Start(ctx context.Context, repo *git.Repo, head git.Commit, seed Seed, tell func(string)) (*Draft, error) {
	var warnings []string
	defer func() { // once the progress line has gone
		for _, warning := range warnings {
			tell(warning)
		}
	}()
	warn := func(text string) { warnings = append(warnings, text) }
	defer repo.Progress.Start("Copying the checkout", 0).Done()
	from, err := readCheckout(ctx, repo, head, seed, warn)
	if err != nil {
		return nil, err
	}
	d, err := lockFreeSlot(repo)
	if err != nil {
		return nil, err
	}
	d.Record = Record{
		Run: run.NewID(), Started: time.Now(), Origin: repo.Root, Subdir: repo.Here(), Carried: from.carried, Branch: repo.Branch(),
		Marked: from.conflicts.Marked, Unmarked: from.conflicts.Unmarked,
		Message: seed.Message, Task: seed.Task, After: seed.Below.Top, Supersedes: seed.Supersedes, Trying: seed.Trying,
	}
	d.Combined, d.Uncommitted = from.combined, slices.Sorted(maps.Keys(from.dirty))
	if d.Dir, err = d.filesDir(); err == nil {
		err = d.populate(ctx, from, warn)
	}
	if err != nil {
		_ = d.unpin()
		d.Unlock()
		return nil, err
	}
	return d, nil
}

// checkoutState is the state of the checkout that a draft starts from.
type checkoutState struct {
	head    git.Commit
	dirty   worktree.Entries // where the files differ from head
	indexed []git.File       // where the index differs from the files
	carried []artifact.Path

	below     []layer
	seed      worktree.Entries // the results of the seed's change, on top of those
	combined  []artifact.Path
	conflicts Conflicts

	conversion artifact.Digest
}

func readCheckout(ctx context.Context, repo *git.Repo, head git.Commit, seed Seed, warn func(string)) (*checkoutState, error) {
	tree, err := worktree.Open(ctx, repo, artifact.BindTree)
	if err != nil {
		return nil, err
	}
	state, err := tree.State(ctx, nil)
	if err != nil {
		return nil, err
	}
	from := &checkoutState{head: head}
	if from.dirty, err = tree.Dirty(ctx, state, head); err != nil {
		return nil, err
	}
	var stored []artifact.Path
	for _, path := range slices.Sorted(maps.Keys(from.dirty)) {
		if tree.Size(path) > artifact.MaxFileBytes {
			warn(fmt.Sprintf("the draft lacks the uncommitted content of %s, which is over the limit of 512 MiB a file", path))
			delete(from.dirty, path)
		} else if stored = append(stored, path); tree.Tracked(path).Entry != from.dirty[path] {
			from.indexed = append(from.indexed, tree.Tracked(path).File)
		}
	}
	captured, err := tree.Capture(ctx, stored)
	if err != nil {
		return nil, err
	}
	maps.Copy(from.dirty, captured)
	if err := from.mergeSeed(ctx, repo, tree, seed); err != nil {
		return nil, err
	}
	seeded := overlay(from.stacked(), from.seed)
	from.indexed = slices.DeleteFunc(from.indexed, func(file git.File) bool { _, found := seeded[file.Path]; return found })
	from.conversion = tree.Conversion(overlay(from.dirty, seeded))

	if from.carried, err = repo.UntrackedMatching(ctx, repo.ConfigList("neutron.draftcopy")); err != nil {
		return nil, err
	}
	from.carried = slices.DeleteFunc(from.carried, func(path artifact.Path) bool {
		return state.At(path).Exists() || seeded[path].Exists() || slices.ContainsFunc(stored, path.Holds) // it is not ignored
	})
	var lacking []artifact.Path
	for _, path := range tree.Repositories() {
		if state.At(path).Exists() && tree.Knows(path+"/.git") { // a submodule, which builds need
			from.carried = append(from.carried, path)
		} else if !intake.Within(path, from.carried...) && !tree.Tracked(path).Exists() {
			lacking = append(lacking, path)
		}
	}
	if len(lacking) > 0 {
		warn(fmt.Sprintf("the draft lacks the nested repository in %s; neutron.draftCopy can bring it along", safetext.List(lacking)))
	}
	return from, nil
}

func (d *Draft) populate(ctx context.Context, from *checkoutState, warn func(string)) error {
	head, files, err := d.pinStart(from)
	if err != nil {
		return err
	}
	if err := d.writeFiles(ctx, files, from.conversion); err != nil {
		return err
	}
	for _, path := range d.Carried {
		if err := mirror(ctx, filepath.Join(d.Origin, string(path)), filepath.Join(d.Dir, string(path))); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			warn(fmt.Sprintf("the draft lacks part of %s: %v", path, err))
		}
	}
	return d.copy().InitDraftRepo(ctx, head, from.indexed)
}

// StartDir returns the directory in which the command starts.
func (d *Draft) StartDir() (string, error) {
	dir := filepath.Join(d.Dir, d.Subdir)
	if err := d.copy().WriteAlternates(); err != nil { // the checkout may have moved since the draft was kept
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o777)
}

// mirror makes to a copy of from, and writes only the files whose size, time or
// mode differ. It leaves every .git out, since that may lead to the real refs.
func mirror(ctx context.Context, from, to string) error {
	source, err := os.Lstat(from)
	if err != nil || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	target, _ := os.Lstat(to)
	if target != nil && !source.IsDir() && sameMetadata(from, to, source, target) {
		return nil
	}
	if target == nil {
		err = os.MkdirAll(filepath.Dir(to), 0o777)
	} else if !source.IsDir() || !target.IsDir() {
		err = removeAll(to)
	}
	switch {
	case err != nil:
		return err
	case source.IsDir():
		return mirrorDir(ctx, from, to)
	case source.Mode().Type() == fs.ModeSymlink:
		link, err := os.Readlink(from)
		return errors.Join(err, os.Symlink(link, to))
	case source.Mode().IsRegular():
		return copyFile(from, to, source)
	}
	return nil // a socket or a pipe
}

func mirrorDir(ctx context.Context, from, to string) error {
	wanted, err := namesIn(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to, 0o777); err != nil {
		return err
	}
	present, err := os.ReadDir(to)
	for _, entry := range present {
		if _, keep := slices.BinarySearch(wanted, entry.Name()); !keep && err == nil {
			err = removeAll(filepath.Join(to, entry.Name()))
		}
	}
	for _, name := range wanted {
		err = cmp.Or(err, mirror(ctx, filepath.Join(from, name), filepath.Join(to, name)))
	}
	return err
}

func namesIn(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if entry.Name() != ".git" {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func sameMetadata(from, to string, source, target fs.FileInfo) bool {
	if source.Mode().Type() == fs.ModeSymlink {
		want, _ := os.Readlink(from)
		have, _ := os.Readlink(to)
		return want == have
	}
	return source.Mode() == target.Mode() && source.Size() == target.Size() && source.ModTime().Equal(target.ModTime())
}

func copyFile(from, to string, info fs.FileInfo) error {
	if clone(from, to) != nil {
		source, err := os.Open(from)
		if err != nil {
			return err
		}
		defer source.Close()
		target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(target, source)
		if err := errors.Join(err, target.Close()); err != nil {
			return err
		}
	}
	return errors.Join(os.Chmod(to, info.Mode()), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// differsFromMirror reports whether to differs from the copy that mirror would make of from.
func differsFromMirror(from, to string) bool {
	source, _ := os.Lstat(from)
	target, _ := os.Lstat(to)
	for _, info := range []fs.FileInfo{source, target} {
		if info != nil && info.Mode()&(fs.ModeSocket|fs.ModeNamedPipe|fs.ModeDevice) != 0 {
			return false
		} else if info != nil && !info.IsDir() {
			return source == nil || target == nil || !sameMetadata(from, to, source, target)
		}
	}
	theirs, _ := namesIn(from)
	ours, _ := namesIn(to)
	return slices.ContainsFunc(slices.Compact(slices.Sorted(slices.Values(append(ours, theirs...)))), func(name string) bool {
		return differsFromMirror(filepath.Join(from, name), filepath.Join(to, name))
	})
}
