package ops

import (
	"cmp"
	"context"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/signing"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// admit identifies the caller and checks that they may call the operation. The
// call that it returns with a refusal is good for auditing that.
func admit(ctx context.Context, caller Caller, spec Spec, mutates bool) (c Call, err error) {
	repo := caller.store.Git()
	c = Call{Caller: caller, Store: caller.store, Repo: repo, Keeper: refs.KeeperOf(repo), Transaction: refs.NewTransactionID()}
	c.Principal = verify.Principal(cmp.Or(string(c.Name), repo.Getenv("NEUTRON_PRINCIPAL"), c.Email(), "unknown"))
	if c.Head, err = repo.Head(); err != nil {
		return c, err
	}
	if c.isBarredFrom(spec) {
		return c, fault.New(fault.CapabilityDenied, "'neutron %s' is not allowed inside a run, where neutron only reads, proposes, withdraws and waits", cmp.Or(c.Command, spec.Name)).
			Next("leave it to a person, in a terminal outside the run")
	}
	if spec.Role == "" {
		if mutates {
			c.notePolicy(ctx)
		}
		return c, nil
	}
	if c.Proposals, err = c.loadProposals(ctx, spec, mutates); err != nil {
		return c, err
	}
	c.Policy = c.Proposals.Policy
	if spec.Role.Includes(verify.Developer) && !spec.Keyless {
		return c.admitByKey(ctx, spec)
	}
	return c, c.Require(spec.Name, spec.Role)
}

// loadProposals takes a snapshot and finds the policy in force. If that is new
// to this clone, it is recorded as trusted.
func (c Call) loadProposals(ctx context.Context, spec Spec, mutates bool) (proposal.Set, error) {
	snap, err := c.Store.Snapshot()
	commit := c.Head.ID
	if err == nil && spec.AnyBranch {
		commit, err = c.newestPolicyCommit(ctx, snap)
	}
	if err != nil {
		return proposal.Set{}, err
	}
	policy, trust, err := verify.InForce(ctx, snap, commit)
	if err != nil {
		return proposal.Set{}, err
	}
	if trust != nil && !spec.Inert {
		// Reading must work in a repository that cannot be written to.
		if err := c.Keeper.AddTrust(*trust, time.Now()); err != nil && mutates {
			return proposal.Set{}, err
		}
	}
	return proposal.NewSet(ctx, snap, policy, c.Head), nil
}

// Require refuses a caller whose claimed name or token does not give them the role.
// A handler calls it when the role depends on the request.
func (c Call) Require(action string, needed verify.Role) error {
	role := c.Policy.ClaimedRole(c.Principal)
	if c.Bearer {
		role = c.Policy.RoleOf(c.Principal)
	}
	return c.requireRole(Spec{Name: action, Role: needed}, role)
}

// newestPolicyCommit returns the commit with the newest policy that this clone
// accepts, among the remote's main branch, the local one and HEAD.
func (c Call) newestPolicyCommit(ctx context.Context, snap *refs.Snapshot) (artifact.ObjectID, error) {
	_, remoteMain, remoteErr := c.Repo.MainBranch(c.Repo.DefaultRemote())
	_, localMain, localErr := c.Repo.MainBranch("")
	trusted, trustErr := snap.Trusted()
	if err := cmp.Or(remoteErr, localErr, trustErr); err != nil {
		return "", err
	}
	var acceptable artifact.ObjectID
	for _, commit := range []artifact.ObjectID{remoteMain, localMain, c.Head.ID} {
		policy, newTrust, err := verify.InForce(ctx, snap, commit)
		if err != nil {
			continue
		}
		if newTrust != nil || policy.Blob == trusted[0].Policy {
			return commit, nil
		}
		acceptable = cmp.Or(acceptable, commit)
	}
	return cmp.Or(acceptable, c.Head.ID), nil
}

// notePolicy lets a call that needs no policy, such as a fresh clone's first
// sync, record the policy as the one that this clone trusts. A failure here must
// not stop that call.
func (c Call) notePolicy(ctx context.Context) {
	if snap, err := c.Store.Snapshot(); err == nil {
		if _, trust, err := verify.InForce(ctx, snap, c.Head.ID); err == nil && trust != nil {
			_ = c.Keeper.AddTrust(*trust, time.Now())
		}
	}
}

// admitByKey identifies the caller by their public key. That is enough, because
// all that such an operation can do is sign, and others check the signature.
func (c Call) admitByKey(ctx context.Context, spec Spec) (Call, error) {
	if c.IsAgent() {
		return c, fault.New(fault.CapabilityDenied, "%s signs with a person's key, which no agent may use", spec.Name).
			Next("leave it to a person, outside the run")
	}
	key, err := signing.Find(ctx, c.Repo, c.Policy.Lists)
	if fault.Is(err, fault.NotFound) {
		return c, fault.New(fault.CapabilityDenied, "%s needs the key of a %s, and neutron %s", spec.Name, spec.Role, err.Error()).
			Next("%s", fault.From(err).Hint)
	} else if err != nil {
		return c, err
	}
	fingerprint := refs.FingerprintOf(key.Public)
	owner, role := c.Policy.Owner(fingerprint)
	if owner == "" {
		return c, fault.New(fault.CapabilityDenied, "%s needs the key of a %s, and your key %s (from %s) is not in the policy", spec.Name, spec.Role, fingerprint, key.Source).
			Next("ask an admin to add it to %s, or name another with 'neutron init --key PATH'", verify.PolicyPath)
	}
	c.Principal, c.Signer = owner, &witness{Signer: signing.Signer{Key: key, Repo: c.Repo}}
	return c, c.requireRole(spec, role)
}

func (c Call) requireRole(spec Spec, role verify.Role) error {
	if role.Includes(spec.Role) {
		return nil
	}
	return fault.New(fault.CapabilityDenied, "%s needs the role %s, and %q is a %s", spec.Name, spec.Role, c.Principal, role).
		Next("ask someone with that role, or ask an admin to change %s", verify.PolicyPath)
}

// witness is a signer that remembers whether it has made a valid signature. Until
// then the audit log counts the principal as only claimed.
type witness struct {
	refs.Signer
	signed bool
}

func (w *witness) Sign(ctx context.Context, namespace string, message []byte) ([]byte, error) {
	armored, err := w.Signer.Sign(ctx, namespace, message)
	if err != nil {
		return nil, err
	}
	if sig, err := signing.Verify(namespace, message, armored); err == nil && refs.FingerprintOf(sig.Key) == refs.FingerprintOf(w.PublicKey()) {
		w.signed = true
	}
	return armored, nil
}
