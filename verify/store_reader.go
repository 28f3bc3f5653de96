package verify

import (
	"errors"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify/internal/landing"
)

// storeReader reads the store for one run of checks, and remembers what it read. All
// that it remembers follows from the snapshot alone.
type storeReader struct {
	snap   *refs.Snapshot
	repo   *git.Repo
	graph  *git.Graph
	merger *git.Merger

	loaded    map[artifact.ID]*records
	links     map[artifact.Path]*pathLinks
	validity  map[validityKey]error
	merges    map[[3]git.Entry]mergeResult
	pairDiffs map[[2]git.Entry]pairDiff
	contents  map[git.Entry]artifact.Content
	renames   map[artifact.ID]map[artifact.Path]artifact.Path
	ancestry  map[[2]artifact.ObjectID]bool
}

type validityKey struct {
	policy   artifact.Digest
	artifact artifact.ID
	movedTo  artifact.Path
}

func newStoreReader(snap *refs.Snapshot) *storeReader {
	repo := snap.Store().Git()
	return &storeReader{
		snap: snap, repo: repo, graph: repo.NewGraph(), merger: repo.NewMerger(),
		loaded: map[artifact.ID]*records{}, links: map[artifact.Path]*pathLinks{}, validity: map[validityKey]error{},
		merges: map[[3]git.Entry]mergeResult{}, pairDiffs: map[[2]git.Entry]pairDiff{}, contents: map[git.Entry]artifact.Content{},
		renames: map[artifact.ID]map[artifact.Path]artifact.Path{}, ancestry: map[[2]artifact.ObjectID]bool{},
	}
}

func (r *storeReader) load(id artifact.ID) (a *records, err error) {
	if r.loaded[id] == nil {
		r.loaded[id], err = loadRecords(r.snap, id)
	}
	return r.loaded[id], err
}

// validate says why no receipt of a stands under the policy for a change that lands
// at a path, or returns nil. The empty path means a's own.
func (r *storeReader) validate(policy *Policy, a *records, landsAt artifact.Path) error {
	key := validityKey{policy.Digest, a.ID, landsAt}
	if _, own := a.Change(landsAt); own {
		key.movedTo = ""
	}
	invalid, known := r.validity[key]
	if !known {
		invalid = policy.validateReceipts(a, key.movedTo)
		r.validity[key] = invalid
	}
	return invalid
}

// content computes the size and digest of a file from its bytes.
func (r *storeReader) content(entry git.Entry) (artifact.Content, error) {
	if content, known := r.contents[entry]; known {
		return content, nil
	}
	content, err := r.merger.ContentOf(entry)
	if err == nil {
		r.contents[entry] = content
	}
	return content, err
}

// fileIn returns what a commit holds at a path.
func (r *storeReader) fileIn(id artifact.ObjectID, path artifact.Path) (git.Entry, error) {
	commit, err := r.graph.Commit(id)
	if err != nil {
		return git.Entry{}, err
	}
	return r.repo.FileAt(commit.Tree, path)
}

// unusable is why a receipt cannot explain a change, as opposed to a failure
// to find out.
type unusable = landing.Reason

// errNoMatch is the unusable of a guess that was wrong, which is no news to the user.
const errNoMatch unusable = ""

func isUnusable(err error) bool { return err != nil && errors.As(err, new(unusable)) }

func ignoreUnusable(err error) error {
	if isUnusable(err) {
		return nil
	}
	return err
}

// orNoMatch returns err if there is one, and otherwise errNoMatch.
func orNoMatch(err error) error {
	if err != nil {
		return err
	}
	return errNoMatch
}

// firstReason returns the first unusable that says more than "nothing matches".
func firstReason(reasons ...error) error {
	for _, reason := range reasons {
		if reason != nil && !errors.Is(reason, errNoMatch) && !errors.Is(reason, landing.NoReceipt) {
			return reason
		}
	}
	return landing.NoReceipt
}
