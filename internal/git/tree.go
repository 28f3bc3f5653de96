package git

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
)

// Dir is the mode of a subtree.
const Dir artifact.Mode = "40000"

const (
	maxTreeBytes     = 256 << 20
	maxCachedEntries = 120_000
	maxTreeDepth     = 2048
)

// Entry is what a tree or the index holds at a path. The zero value is nothing.
type Entry struct {
	Mode artifact.Mode
	ID   artifact.ObjectID
}

// EntryOf returns the entry that a commit would hold for c.
func EntryOf(c artifact.Content) Entry { return Entry{c.Mode, c.Object} }

// Exists reports whether there is anything at the path.
func (e Entry) Exists() bool { return e.Mode != "" }

// AsTree and AsFile split an entry, so that a file replaced by a directory
// reads as a deletion beside additions.
func (e Entry) AsTree() artifact.ObjectID {
	if e.Mode == Dir {
		return e.ID
	}
	return ""
}

// AsFile returns nothing for a directory; see AsTree.
func (e Entry) AsFile() Entry {
	if e.Mode == Dir {
		return Entry{}
	}
	return e
}

// TreeEntry is an Entry with its name.
type TreeEntry struct {
	Name string
	Entry
}

// File is an Entry with its path.
type File struct {
	Path artifact.Path
	Entry
}

func inMemory(kind plumbing.ObjectType, data []byte) *plumbing.MemoryObject {
	obj := &plumbing.MemoryObject{}
	obj.SetType(kind)
	_, _ = obj.Write(data) // appends to a slice
	return obj
}

// ReadTree returns a tree's entries by name. The empty id is the empty tree.
// The caller must not change the result.
func (r *Repo) ReadTree(id artifact.ObjectID) ([]TreeEntry, error) {
	trees := r.objects.ready().trees
	if entries, ok := trees.Get(id); ok || id == "" {
		return entries, nil
	}
	data, err := r.objects.read(id, plumbing.TreeObject, maxTreeBytes)
	if err != nil {
		return nil, err
	}
	entries, err := parseTree(data)
	if err != nil {
		return nil, fmt.Errorf("%w %s: %w", ErrBadObject, id, err)
	}
	trees.Put(id, entries, len(entries)+1)
	return entries, nil
}

// parseTree reads entries of the form "MODE NAME\0ID". All their names share one
// string, and so do their ids: reading history is mostly reading trees.
func parseTree(data []byte) ([]TreeEntry, error) {
	const idSize = len(plumbing.Hash{})
	text := string(data)
	entries := make([]TreeEntry, 0, min(strings.Count(text, "\x00"), len(text)/idSize))
	ids := make([]byte, 0, 2*idSize*cap(entries))
	for text != "" {
		head, rest, _ := strings.Cut(text, "\x00")
		octal, name, _ := strings.Cut(head, " ")
		mode, err := parseMode(octal)
		if err != nil || name == "" || len(rest) < idSize {
			return nil, errors.New("the tree is malformed")
		}
		entries = append(entries, TreeEntry{name, Entry{Mode: mode}})
		ids, text = hex.AppendEncode(ids, data[len(data)-len(rest):][:idSize]), rest[idSize:]
	}
	for i, all := 0, artifact.ObjectID(ids); i < len(entries); i++ {
		entries[i].ID = all[2*idSize*i:][:2*idSize]
	}
	slices.SortFunc(entries, func(a, b TreeEntry) int { return strings.Compare(a.Name, b.Name) })
	for i, e := range entries {
		// Either would let git and neutron read different files out of one tree.
		if strings.Contains(e.Name, "/") || i > 0 && entries[i-1].Name == e.Name {
			return nil, fmt.Errorf("entry %q is malformed or repeated", e.Name)
		}
	}
	return entries, nil
}

// parseMode maps any mode to one of the five that git tells apart.
func parseMode(octal string) (artifact.Mode, error) {
	switch artifact.Mode(octal) {
	case artifact.Regular:
		return artifact.Regular, nil
	case Dir:
		return Dir, nil
	}
	bits, err := strconv.ParseUint(octal, 8, 32)
	switch kind := bits & 0o170000; {
	case kind == 0o040000:
		return Dir, err
	case kind == 0o100000 && bits&0o100 != 0:
		return artifact.Executable, err
	case kind == 0o100000:
		return artifact.Regular, err
	case kind == 0o120000:
		return artifact.Symlink, err
	}
	return artifact.Submodule, err
}

// Lookup returns what a tree holds at a slash-separated path.
func (r *Repo) Lookup(tree artifact.ObjectID, path string) (Entry, error) {
	found := Entry{Dir, tree}
	for name := range strings.SplitSeq(path, "/") {
		entries, err := r.ReadTree(found.AsTree())
		if err != nil {
			return Entry{}, err
		}
		i, ok := slices.BinarySearchFunc(entries, name, func(e TreeEntry, name string) int { return strings.Compare(e.Name, name) })
		if !ok {
			return Entry{}, nil
		}
		found = entries[i].Entry
	}
	return found, nil
}

// FileAt is Lookup for which a directory counts as nothing.
func (r *Repo) FileAt(tree artifact.ObjectID, path artifact.Path) (Entry, error) {
	entry, err := r.Lookup(tree, string(path))
	return entry.AsFile(), err
}

// ListDir returns the entries of the directory at path, if there is one.
func (r *Repo) ListDir(tree artifact.ObjectID, path string) ([]TreeEntry, error) {
	entry, err := r.Lookup(tree, path)
	if err != nil {
		return nil, err
	}
	return r.ReadTree(entry.AsTree())
}

// Delta is one file's difference between two trees.
type Delta struct {
	Path          artifact.Path
	Before, After Entry
}

// maxDeltas bounds a diff. A few small trees that name each other can stand for
// billions of files.
const maxDeltas = 4_000_000

// DiffTrees returns the files that differ, in byte order of their paths.
func (r *Repo) DiffTrees(before, after artifact.ObjectID) ([]Delta, error) {
	return r.DiffTreesUpTo(before, after, maxDeltas)
}

// DiffTreesUpTo is DiffTrees that refuses when more than limit files differ.
func (r *Repo) DiffTreesUpTo(before, after artifact.ObjectID, limit int) ([]Delta, error) {
	diff := &treeDiff{limit: limit}
	if err := r.diffTrees("", before, after, 0, diff); err != nil {
		return nil, err
	}
	slices.SortFunc(diff.deltas, func(a, b Delta) int { return strings.Compare(string(a.Path), string(b.Path)) })
	return diff.deltas, nil
}

type treeDiff struct {
	deltas       []Delta
	trees, limit int
}

func (r *Repo) diffTrees(prefix string, before, after artifact.ObjectID, depth int, diff *treeDiff) error {
	if len(diff.deltas) > diff.limit || diff.trees > maxDeltas {
		return fault.New(fault.LimitExceeded, "the change has more than %d paths, which is the limit", diff.limit).Next("split the change")
	}
	if before == after {
		return nil
	}
	if diff.trees++; depth > maxTreeDepth {
		return fmt.Errorf("%w: trees nest too deeply", ErrBadObject)
	}
	olds, err := r.ReadTree(before)
	if err != nil {
		return err
	}
	news, err := r.ReadTree(after)
	if err != nil {
		return err
	}
	for len(olds) > 0 || len(news) > 0 {
		var name string
		var was, is Entry
		if len(news) == 0 || len(olds) > 0 && olds[0].Name <= news[0].Name {
			name, was, olds = olds[0].Name, olds[0].Entry, olds[1:]
		}
		if len(news) > 0 && (!was.Exists() || news[0].Name == name) {
			name, is, news = news[0].Name, news[0].Entry, news[1:]
		}
		if was == is {
			continue
		}
		if was.AsFile() != is.AsFile() {
			diff.deltas = append(diff.deltas, Delta{artifact.Path(prefix + name), was.AsFile(), is.AsFile()})
		}
		if err := r.diffTrees(prefix+name+"/", was.AsTree(), is.AsTree(), depth+1, diff); err != nil {
			return err
		}
	}
	return nil
}

// Files returns every file below a tree, in byte order of their paths.
func (r *Repo) Files(tree artifact.ObjectID) ([]File, error) {
	deltas, err := r.DiffTrees("", tree)
	files := make([]File, len(deltas))
	for i, delta := range deltas {
		files[i] = File{delta.Path, delta.After}
	}
	return files, err
}

var emptyTree = idOf(plumbing.TreeObject, nil)
