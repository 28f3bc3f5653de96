package apply

import (
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/refs"
)

// Pending describes a transaction that has a journal.
type Pending struct {
	Transaction refs.TransactionID
	Artifact    artifact.ID
	Running     bool // its process is alive; otherwise Recover must run
}

// FindPending returns the checkout's unfinished transaction, or nil.
func FindPending(store *refs.Store) (*Pending, error) {
	s := host.siteOf(store)
	j, err := s.readJournal()
	if j == nil {
		return nil, err
	}
	free, err := s.lock.TryRLock()
	if err != nil {
		return nil, err
	}
	defer s.leave()
	if free { // it may have finished between the two looks
		if j, err = s.readJournal(); j == nil {
			return nil, err
		}
	}
	return &Pending{j.transaction, j.artifact, !free}, nil
}
