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
	Receipts []artifact.ID     // of the policy changes that led to it; none if it was the first or trusted by hand
}

const (
	trustKind   = "trust"
	trustPolicy = "policy"
)

// Trusted returns the policies that this clone has accepted, newest first.
func (s *Snapshot) Trusted() ([]Trust, error) {
	var trusted []Trust
	for next := s.tips[trustRef]; next != ""; {
		trust, parent, err := parseRecordIn(s.store, next, trustKind, parseTrust)
		if err != nil {
			return nil, corrupt(string(trustRef), err)
		}
		trusted, next = append(trusted, trust), parent
	}
	return trusted, nil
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
	if err == nil {
		return nil
	}
	// Another process may have stored the same policy at the same moment.
	tip, tipErr := s.tip(trustRef)
	if newest, _, readErr := parseRecordIn(s.Store, tip, trustKind, parseTrust); tipErr == nil && readErr == nil && newest.Policy == trust.Policy {
		return nil
	}
	return err
}
