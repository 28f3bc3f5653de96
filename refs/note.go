package refs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/record"
)

// The kinds of note. The first four are signed. The others are not, and so
// can do no more than close an open proposal.
const (
	Approval     Kind = "approval"
	Rejection    Kind = "rejection"
	Revocation   Kind = "revocation"
	Drop         Kind = "drop" // a maintainer takes the content back
	Withdrawal   Kind = "withdrawal"
	Supersession Kind = "supersession"
	Tombstone    Kind = "tombstone"
)

// Note is one person's statement about an artifact.
type Note struct {
	Seal

	Kind     Kind
	Artifact artifact.ID
	Project  artifact.ProjectID
	Time     time.Time
	Author   string // "Name <email>", on the author's own word

	Policy   artifact.Digest     // approval: the policy that it was given under
	Checkout artifact.CheckoutID // approval: the one checkout where it is good
	Expires  time.Time           // approval

	Revokes   []artifact.Digest // revocation: the approvals taken back
	Successor artifact.ID       // supersession
	Message   string            // optional, but not in an approval
}

func (k Kind) signed() bool { return k == Approval || k == Rejection || k == Revocation || k == Drop }

// Sign returns the note as it will be stored. signer may be nil for a kind
// that is not signed.
func (n Note) Sign(ctx context.Context, signer Signer) (Note, error) {
	w := record.NewWriter(n.Kind)
	record.Put(w, "artifact", n.Artifact)
	record.Put(w, "project", n.Project)
	w.Time("time", n.Time)
	if n.Kind == Approval {
		w.Time("expires", n.Expires)
		record.Put(w, "policy", n.Policy)
		record.Put(w, "checkout", n.Checkout)
		record.Put(w, "nonce", record.Random())
	}
	record.PutAll(w, "revokes", n.Revokes)
	record.Put(w, "successor", n.Successor)
	record.Put(w, "message", n.Message)
	if !n.Kind.signed() {
		record.Put(w, "by", n.Author)
		return parseNote(w.Sealed())
	}
	data, err := sign(ctx, signer, n.Kind, w, n.Author)
	if err != nil {
		return Note{}, err
	}
	return parseNote(data)
}

func parseNote(data []byte) (Note, error) {
	n := Note{Kind: Kind(record.Kind(data))}
	var r *record.Reader
	switch n.Kind {
	case Approval, Rejection, Revocation, Drop:
		r, n.Seal = openSigned(data, n.Kind)
	case Withdrawal, Supersession, Tombstone:
		r, n.Seal = record.NewReader(data, n.Kind), Seal{text: data}
	default:
		return Note{}, fmt.Errorf("a record has the unknown kind %q", n.Kind)
	}
	n.Artifact = record.Need(r, "artifact", record.Digest[artifact.ID])
	n.Project = record.Need(r, "project", record.Nonce[artifact.ProjectID])
	n.Time = record.Need(r, "time", record.Time)
	switch n.Kind {
	case Approval:
		n.Expires = record.Need(r, "expires", record.Time)
		n.Policy = record.Need(r, "policy", record.Digest[artifact.Digest])
		n.Checkout = record.Need(r, "checkout", record.Digest[artifact.CheckoutID])
		record.Need(r, "nonce", record.Nonce[string])
	case Revocation:
		if n.Revokes = record.All(r, "revokes", record.Digest[artifact.Digest]); len(n.Revokes) == 0 {
			r.Fail(errors.New("it names no approval"))
		}
	case Supersession:
		n.Successor = record.Need(r, "successor", record.Digest[artifact.ID])
	}
	if n.Kind != Approval {
		n.Message = record.Maybe(r, "message", record.Text)
	}
	if n.Kind.signed() {
		n.Author = readSignOff(r, n.Seal)
		return n, r.Close()
	}
	n.Author = record.Need(r, "by", record.Text)
	return n, r.CloseSealed()
}
