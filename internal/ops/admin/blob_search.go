package admin

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/sys/disk/durable"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
)

const (
	clockSkew       = 24 * time.Hour // between whoever proposed and whoever committed
	commitsPerBatch = 2000           // bounds git's memory
	searchedFile    = "searched"
)

// blobSearch looks for artifacts' blobs in the history of one commit. It reads
// only the commits in which a change can have landed, so it may miss a blob, and
// the payload then stays. Each blob that it finds is in that history.
type blobSearch struct {
	repo *git.Repo
	tip  artifact.ObjectID

	found   map[artifact.ObjectID]bool
	queue   []artifact.ObjectID        // commits still to read, the next one last
	queued  map[artifact.ObjectID]bool // now or earlier
	since   time.Time                  // every later commit has been queued
	missing map[artifact.ID]bool

	// A change that was carried or abandoned is never found. The last gc's result
	// spares each later one the commits that were searched for it already.
	lastTip     artifact.ObjectID
	lastMissing map[artifact.ID]bool
	caughtUp    bool // the commits after lastTip have been queued
}

func newBlobSearch(repo *git.Repo, tip artifact.ObjectID) *blobSearch {
	s := &blobSearch{
		repo: repo, tip: tip, found: map[artifact.ObjectID]bool{}, queued: map[artifact.ObjectID]bool{},
		missing: map[artifact.ID]bool{}, lastMissing: map[artifact.ID]bool{},
	}
	s.load()
	return s
}

// holds reports whether the history has every blob of an artifact.
func (s *blobSearch) holds(ctx context.Context, a *refs.Artifact) (bool, error) {
	if s.tip == "" {
		return false, nil
	}
	if s.foundAll(a) {
		return true, nil
	}
	if err := s.queueCommitsFor(ctx, a); err != nil {
		return false, err
	}
	for len(s.queue) > 0 {
		rest := max(0, len(s.queue)-commitsPerBatch)
		blobs, err := s.repo.BlobsOf(ctx, s.queue[rest:])
		if err != nil {
			return false, err
		}
		s.queue = s.queue[:rest]
		for _, id := range blobs {
			if !s.found[id] { // a copy, so that git's output can be freed
				s.found[artifact.ObjectID(strings.Clone(string(id)))] = true
			}
		}
		if s.foundAll(a) {
			return true, nil
		}
	}
	s.missing[a.ID] = true
	return false, nil
}

func (s *blobSearch) foundAll(a *refs.Artifact) bool {
	for _, change := range a.Changes {
		for _, content := range []artifact.Content{change.Before, change.After} {
			if content.Exists() && content.Mode != artifact.Submodule && !s.found[content.Object] {
				return false
			}
		}
	}
	return true
}

// queueCommitsFor queues the commits that may have a's result, and their parents,
// which have what it replaced. The oldest are read first, since most changes land soon.
func (s *blobSearch) queueCommitsFor(ctx context.Context, a *refs.Artifact) error {
	if s.lastMissing[a.ID] {
		if s.caughtUp || s.lastTip == s.tip {
			return nil
		}
		err := s.enqueue(ctx, s.lastTip, time.Time{})
		s.caughtUp = err == nil
		return err
	}
	since := a.Time
	// Attested commits are older than their artifact.
	base, err := s.repo.ReadCommit(a.Base)
	if err != nil && !errors.Is(err, git.ErrBadObject) {
		return err
	}
	if base.ID != "" && base.Time.Before(since) {
		since = base.Time
	}
	if !s.since.IsZero() && !since.Add(-clockSkew).Before(s.since) {
		return nil
	}
	// Twice the margin, so that the next artifact of that day needs no new listing.
	since = since.Add(-2 * clockSkew)
	if err := s.enqueue(ctx, "", since); err != nil {
		return err
	}
	s.since = since
	return nil
}

func (s *blobSearch) enqueue(ctx context.Context, known artifact.ObjectID, since time.Time) error {
	commits, err := s.repo.CommitsSince(ctx, s.tip, known, since)
	if err != nil {
		return err
	}
	for _, id := range append(commits, s.tip) {
		if !s.queued[id] {
			s.queued[id], s.queue = true, append(s.queue, id)
		}
	}
	return nil
}

func (s *blobSearch) file() string { return filepath.Join(checkout.StateDir(s.repo), searchedFile) }

// load reads what save wrote. Without it the search is only longer.
func (s *blobSearch) load() {
	data, err := os.ReadFile(s.file())
	if err != nil {
		return
	}
	r := record.NewReader(data, searchedFile)
	tip := record.Need(r, "commit", record.Hex[artifact.ObjectID])
	missing := record.All(r, "missing", record.Digest[artifact.ID])
	if r.CloseSealed() != nil {
		return
	}
	if has, err := s.repo.Has(tip); err != nil || !has {
		return
	}
	s.lastTip = tip
	for _, id := range missing {
		s.lastMissing[id] = true
	}
}

// save records which artifacts the history lacks, unless some of it is hidden.
func (s *blobSearch) save() error {
	if s.tip == "" || s.repo.Shallow || len(s.missing)+len(s.lastMissing) == 0 || s.lastTip == s.tip && maps.Equal(s.missing, s.lastMissing) {
		return nil
	}
	w := record.NewWriter(searchedFile)
	record.Put(w, "commit", s.tip)
	record.PutAll(w, "missing", slices.Sorted(maps.Keys(s.missing)))
	return durable.Replace(s.file(), w.Sealed())
}
