package refs

import (
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/record"
)

// Trust says that this clone has accepted one version of the policy.
type Trust struct {
	Policy   artifact.ObjectID // its blob
	Receipts []artifact.ID     // that led to it; none if it was the first or trusted by hand
}

const (
	trustKind   = "trust"
	trustPolicy = "policy"
)

// Trusted returns the policies that this clone has accepted, newest first.
func (s *Snapshot) Trusted() ([]Trust, error) {
	var trusted []Trust
	for next := s.tips[trustRef]; next != ""; {
		trust, parent, err := s.store.readTrust(next)
		if err != nil {
			return nil, corrupt(string(trustRef), err)
		}
		trusted, next = append(trusted, trust), parent
	}
	return trusted, nil
}

func (s *Store) readTrust(id artifact.ObjectID) (trust Trust, parent artifact.ObjectID, err error) {
	commit, err := s.repo.ReadCommit(id)
	if err != nil {
		return Trust{}, "", err
	}
	data, err := s.readRecord(commit.Tree, trustKind)
	if err != nil {
		return Trust{}, "", err
	}
	if len(commit.Parents) > 0 {
		parent = commit.Parents[0]
	}
	trust, err = parseTrust(data)
	return trust, parent, err
}

func parseTrust(data []byte) (Trust, error) {
	r := record.NewReader(data, trustKind)
	trust := Trust{
		Policy:   record.Need(r, "policy", record.Hex[artifact.ObjectID]),
		Receipts: record.All(r, "receipt", record.Digest[artifact.ID]),
	}
	return trust, r.CloseSealed()
}

// AddTrust makes a policy the newest one that this clone accepts.
func (s Keeper) AddTrust(trust Trust, when time.Time) error {
	w := record.NewWriter(trustKind)
	record.Put(w, "policy", trust.Policy)
	record.PutAll(w, "receipt", trust.Receipts)
	data := w.Sealed()
	_, err := s.appendCommit(trustRef, "trust policy "+string(trust.Policy), when, func(batch *git.Batch, _ git.Commit) (artifact.ObjectID, error) {
		return batch.EditTree("", map[string]git.Entry{
			trustKind:   batch.Blob(data),
			trustPolicy: {Mode: artifact.Regular, ID: trust.Policy},
		})
	})
	if err != nil {
		// Callers that meet a policy at once build the very same commit.
		if s.trustsLast(trust.Policy) {
			return nil
		}
	}
	return err
}

// trustsLast reports whether a policy is known to be the newest that the clone accepts.
func (s *Store) trustsLast(policy artifact.ObjectID) bool {
	tip, err := s.tip(trustRef)
	if err != nil {
		return false
	}
	newest, _, err := s.readTrust(tip)
	return err == nil && newest.Policy == policy
}
