package git

import (
	"bytes"
	"io"
	"iter"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/neutron/neutron/artifact"
)

// Batch collects new objects and stores them together.
type Batch struct {
	repo    *Repo
	order   []plumbing.Hash
	objects pendingObjects
}

// NewBatch returns an empty batch.
func (r *Repo) NewBatch() *Batch {
	return &Batch{repo: r, objects: pendingObjects{byHash: map[plumbing.Hash]plumbing.EncodedObject{}}}
}

func (b *Batch) add(obj plumbing.EncodedObject) artifact.ObjectID {
	hash := obj.Hash()
	if _, seen := b.objects.byHash[hash]; !seen {
		b.objects.byHash[hash] = obj
		b.order = append(b.order, hash)
	}
	return artifact.ObjectID(hash.String())
}

// Blob adds a blob and returns its entry as a regular file.
func (b *Batch) Blob(data []byte) Entry {
	return Entry{artifact.Regular, b.add(inMemory(plumbing.BlobObject, data))}
}

// Stream adds a blob that open can produce again when the batch is stored.
func (b *Batch) Stream(mode artifact.Mode, size int64, open func() (io.ReadCloser, error)) (artifact.Content, error) {
	body, err := open()
	if err != nil {
		return artifact.Content{}, err
	}
	defer body.Close()
	content, err := Describe(mode, size, body)
	if err == nil {
		b.add(&streamedBlob{content: content, open: open})
	}
	return content, err
}

// EditTree returns base with the given paths set, or removed where the entry
// is zero. The empty id stands for the empty tree, in and out.
func (b *Batch) EditTree(base artifact.ObjectID, edits map[string]Entry) (artifact.ObjectID, error) {
	old, err := b.repo.ReadTree(base)
	if err != nil {
		return "", err
	}
	entries := make(map[string]Entry, len(old))
	for _, e := range old {
		entries[e.Name] = e.Entry
	}
	below := map[string]map[string]Entry{}
	for path, entry := range edits {
		if name, rest, nested := strings.Cut(path, "/"); nested {
			if below[name] == nil {
				below[name] = map[string]Entry{}
			}
			below[name][rest] = entry
		}
	}
	for name, nested := range below {
		id, err := b.EditTree(entries[name].AsTree(), nested)
		if err != nil {
			return "", err
		}
		if entries[name] = (Entry{Dir, id}); id == "" {
			delete(entries, name)
		}
	}
	for name, entry := range edits {
		switch {
		case strings.Contains(name, "/"):
		case entry.Exists():
			entries[name] = entry
		case entries[name].Mode != Dir:
			delete(entries, name)
		}
	}
	if len(entries) == 0 {
		return "", nil
	}
	return b.tree(entries)
}

func (b *Batch) tree(entries map[string]Entry) (artifact.ObjectID, error) {
	var tree object.Tree
	for name, entry := range entries {
		mode, err := filemode.New(string(entry.Mode))
		if err != nil {
			return "", err
		}
		tree.Entries = append(tree.Entries, object.TreeEntry{Name: name, Mode: mode, Hash: plumbing.NewHash(string(entry.ID))})
	}
	sort.Sort(object.TreeEntrySorter(tree.Entries))
	obj := &plumbing.MemoryObject{}
	if err := tree.Encode(obj); err != nil {
		return "", err
	}
	return b.add(obj), nil
}

// Commit adds a commit for neutron's own refs. It names no person: who did
// what is in the records, under their signatures. Empty parents are skipped.
func (b *Batch) Commit(tree artifact.ObjectID, message string, when time.Time, parents ...artifact.ObjectID) (artifact.ObjectID, error) {
	if tree == "" {
		tree = b.add(inMemory(plumbing.TreeObject, nil))
	}
	tool := object.Signature{Name: "neutron", Email: "neutron@invalid", When: when.UTC()}
	commit := object.Commit{Author: tool, Committer: tool, Message: message + "\n", TreeHash: plumbing.NewHash(string(tree))}
	for _, parent := range parents {
		if parent != "" {
			commit.ParentHashes = append(commit.ParentHashes, plumbing.NewHash(string(parent)))
		}
	}
	obj := &plumbing.MemoryObject{}
	if err := commit.Encode(obj); err != nil {
		return "", err
	}
	return b.add(obj), nil
}

// pendingObjects serves a batch to go-git's pack encoder, which calls only
// EncodedObject when it makes no deltas.
type pendingObjects struct {
	storer.EncodedObjectStorer
	byHash map[plumbing.Hash]plumbing.EncodedObject
}

func (p pendingObjects) EncodedObject(_ plumbing.ObjectType, hash plumbing.Hash) (plumbing.EncodedObject, error) {
	return p.byHash[hash], nil
}

// streamedBlob is a read-only object whose content is not in memory.
type streamedBlob struct {
	plumbing.EncodedObject
	content artifact.Content
	open    func() (io.ReadCloser, error)
}

func (s *streamedBlob) Hash() plumbing.Hash            { return plumbing.NewHash(string(s.content.Object)) }
func (s *streamedBlob) Type() plumbing.ObjectType      { return plumbing.BlobObject }
func (s *streamedBlob) Size() int64                    { return s.content.Size }
func (s *streamedBlob) Reader() (io.ReadCloser, error) { return s.open() }

// FromBytes returns an opener for Stream over data.
func FromBytes(data []byte) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
}

// Objects yields what the batch holds, for a Writer of another kind.
func (b *Batch) Objects() iter.Seq[plumbing.EncodedObject] {
	return func(yield func(plumbing.EncodedObject) bool) {
		for _, hash := range b.order {
			if !yield(b.objects.byHash[hash]) {
				return
			}
		}
	}
}
