package verify

import (
	"errors"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
)

// ledger reads the store for one run of checks, and remembers what it read. All
// that it remembers follows from the snapshot alone.
type ledger struct {
	snap      *refs.Snapshot
	repo      *git.Repo
	loaded    map[artifact.ID]*applied
	trails    map[artifact.Path]*trail
	verdicts  map[verdictKey]error
	merges    map[[3]git.Entry]mergeResult
	ancestry  map[[2]artifact.ObjectID]bool
	confirmed map[artifact.Content]bool // its blob was read, and has this size and digest
}

type verdictKey struct {
	policy   artifact.Digest
	artifact artifact.ID
}

func newLedger(snap *refs.Snapshot) *ledger {
	return &ledger{
		snap: snap, repo: snap.Store().Git(),
		loaded: map[artifact.ID]*applied{}, trails: map[artifact.Path]*trail{}, verdicts: map[verdictKey]error{},
		merges: map[[3]git.Entry]mergeResult{}, ancestry: map[[2]artifact.ObjectID]bool{}, confirmed: map[artifact.Content]bool{},
	}
}

func (r *ledger) load(id artifact.ID) (a *applied, err error) {
	if r.loaded[id] == nil {
		r.loaded[id], err = loadApplied(r.snap, id)
	}
	return r.loaded[id], err
}

// flaw says why no receipt of a stands under the policy, or returns nil.
func (r *ledger) flaw(policy *Policy, a *applied) error {
	key := verdictKey{policy.Digest, a.ID}
	verdict, known := r.verdicts[key]
	if !known {
		if receipt, _, err := policy.standingReceipt(a); err != nil {
			verdict = unusable{err.Error()}
		} else if receipt.Voids != "" {
			verdict = unusable{a.ID.Short() + " undid a change that was never committed"}
		}
		r.verdicts[key] = verdict
	}
	return verdict
}

// unusable is why a receipt cannot explain a change, as opposed to a failure
// to find out.
type unusable struct{ reason string }

func (u unusable) Error() string { return u.reason }

func isUnusable(err error) bool {
	_, ok := errors.AsType[unusable](err)
	return ok
}

func ignoreUnusable(err error) error {
	if isUnusable(err) {
		return nil
	}
	return err
}
