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
	f := host.filesOf(store.Git())
	j, err := f.readJournal()
	if j == nil {
		return nil, err
	}
	free, err := f.lockFile.TryRLock()
	if err != nil {
		return nil, err
	}
	defer f.unlock()
	if free { // it may have finished since the journal was read
		if j, err = f.readJournal(); j == nil {
			return nil, err
		}
	}
	return &Pending{j.transaction, j.artifact, !free}, nil
}
