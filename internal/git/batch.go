package git

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/durable"
)

// packAbove is the number of objects from which a batch stays one pack. Below
// it they are stored loose, so that packs do not pile up.
const packAbove = 100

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
		id, err := b.EditTree(entries[name].asTree(), nested)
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

// StoreObjects writes a batch to the object database, durably.
func (w processWriter) StoreObjects(b *Batch) error {
	if len(b.order) == 0 {
		return nil
	}
	// A large blob stays packed too, or git would compress it a second time.
	packed := len(b.order) >= packAbove || slices.ContainsFunc(b.order, func(h plumbing.Hash) bool { return b.objects.byHash[h].Size() > streamAbove })
	// Only git knows which permissions a shared repository's files need.
	if shared := w.repo.Config["core.sharedrepository"]; !packed && (shared == "umask" || !w.repo.Config.Bool("core.sharedrepository", false)) {
		return w.repo.storeLoose(b)
	}
	defer w.repo.Progress.Start("Storing objects", 0).Done()
	store := call{args: []string{"unpack-objects", "-q"}, config: []string{"core.bigFileThreshold=4m"}}
	dirs := []string{w.repo.objectDir}
	if packed {
		store.args, dirs = []string{"index-pack", "--stdin"}, append(dirs, filepath.Join(w.repo.objectDir, "pack"))
	} else {
		for _, hash := range b.order {
			dirs = append(dirs, filepath.Join(w.repo.objectDir, hash.String()[:2]))
		}
	}
	pack, feed := io.Pipe()
	encoded := make(chan error, 1)
	go func() {
		buffered := bufio.NewWriterSize(feed, 64<<10)
		_, err := packfile.NewEncoder(buffered, b.objects, false).Encode(b.order, 0)
		if err == nil {
			err = buffered.Flush()
		}
		feed.CloseWithError(err)
		encoded <- err
	}()
	store.stdin = pack
	_, err := w.repo.runDetached(store)
	_ = pack.Close()
	if encodeErr := <-encoded; encodeErr != nil && !errors.Is(encodeErr, io.ErrClosedPipe) {
		return fmt.Errorf("encode objects: %w", encodeErr)
	}
	if err != nil {
		return err
	}
	// Git syncs the files that it writes, but not the directories that name them.
	return durable.SyncDirs(dirs...)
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
