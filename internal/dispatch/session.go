package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/signing"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Session is one admitted call.
type Session struct {
	Caller
	Repo        *git.Repo
	Keeper      refs.Keeper
	Snapshot    *refs.Snapshot // nil if the operation needs no role
	Head        git.Commit
	Policy      *verify.Policy // nil if the operation needs no role
	Principal   verify.Principal
	Signer      refs.Signer // nil unless the role needs a key
	Transaction refs.TransactionID
	Effect      Effect

	proof refs.Proof
}

// Email returns the address that git would commit under, or "".
func (s *Session) Email() string {
	return cmp.Or(s.Repo.Config["user.email"], s.Repo.Getenv("GIT_AUTHOR_EMAIL"), s.Repo.Getenv("EMAIL"))
}

func (s *Session) claimedName() verify.Principal {
	return verify.Principal(cmp.Or(string(s.Name), s.Repo.Getenv("NEUTRON_PRINCIPAL"), s.Email(), "unknown"))
}

// Author returns the caller as "Name <principal>".
func (s *Session) Author() string {
	name := cmp.Or(s.Repo.Config["user.name"], s.Repo.Getenv("GIT_AUTHOR_NAME"), string(s.Principal))
	if s.Name != "" { // git's user is someone else
		name = string(s.Name)
	}
	return fmt.Sprintf("%s <%s>", name, s.Principal)
}

// admit establishes the principal and applies the role gate.
func (s *Session) admit(ctx context.Context, spec Spec) (err error) {
	if s.Head, err = s.Repo.Head(); err != nil {
		return err
	}
	if spec.Role == "" {
		if spec.Mutates {
			s.notePolicy(ctx)
		}
		return nil
	}
	if s.Snapshot, err = s.Store.Snapshot(); err != nil {
		return err
	}
	var trust *refs.Trust
	commit, err := s.policyCommit(ctx, spec)
	if err != nil {
		return err
	}
	if s.Policy, trust, err = verify.InForce(ctx, s.Snapshot, commit); err != nil {
		return err
	}
	if trust != nil && !spec.Inert {
		// Reading must work in a repository that cannot be written to.
		if err := s.Keeper.AddTrust(*trust, time.Now()); err != nil && spec.Mutates {
			return err
		}
	}
	if spec.Role.Includes(verify.Developer) && !spec.Keyless {
		return s.admitByKey(ctx, spec)
	}
	return s.Require(spec.Name, spec.Role)
}

// Require refuses a caller whose word or token does not give them a role. It
// serves handlers for which the role depends on what is asked.
func (s *Session) Require(action string, needed verify.Role) error {
	role := s.Policy.ClaimedRole(s.Principal)
	if s.Bearer {
		role = s.Policy.RoleOf(s.Principal)
	}
	return s.requireRole(Spec{Name: action, Role: needed}, role)
}

// policyCommit returns the commit whose policy governs the call.
func (s *Session) policyCommit(ctx context.Context, spec Spec) (artifact.ObjectID, error) {
	if !spec.AnyBranch {
		return s.Head.ID, nil
	}
	_, remoteMain, remoteErr := s.Repo.MainBranch(s.Repo.DefaultRemote())
	_, localMain, localErr := s.Repo.MainBranch("")
	trusted, trustErr := s.Snapshot.Trusted()
	if err := cmp.Or(remoteErr, localErr, trustErr); err != nil {
		return "", err
	}
	var acceptable artifact.ObjectID
	for _, commit := range []artifact.ObjectID{remoteMain, localMain, s.Head.ID} {
		policy, news, err := verify.InForce(ctx, s.Snapshot, commit)
		if err != nil {
			continue
		}
		if news != nil || policy.Blob == trusted[0].Policy {
			return commit, nil
		}
		acceptable = cmp.Or(acceptable, commit)
	}
	return cmp.Or(acceptable, s.Head.ID), nil
}

// notePolicy lets a call that needs no policy, such as a fresh clone's first
// sync, fix which one the clone has seen. Nothing here may stop that call.
func (s *Session) notePolicy(ctx context.Context) {
	if snap, err := s.Store.Snapshot(); err == nil {
		if _, trust, err := verify.InForce(ctx, snap, s.Head.ID); err == nil && trust != nil {
			_ = s.Keeper.AddTrust(*trust, time.Now())
		}
	}
}

// admitByKey goes by the public key alone. That is enough, because all that
// such an operation can do is sign, and the signature is what others check.
func (s *Session) admitByKey(ctx context.Context, spec Spec) error {
	if s.Run != nil || s.Name != "" {
		return fault.New(fault.CapabilityDenied, "%s signs with a person's key, which no delegate may use", spec.Name).
			Next("leave it to a person, outside the run")
	}
	key, err := signing.Find(ctx, s.Repo, s.Policy.Lists)
	if fault.Is(err, fault.NotFound) {
		return fault.New(fault.CapabilityDenied, "%s needs the key of a %s, and neutron %s", spec.Name, spec.Role, err.Error()).
			Next("%s", fault.From(err).Hint)
	} else if err != nil {
		return err
	}
	fingerprint := refs.FingerprintOf(key.Public)
	owner, role := s.Policy.Owner(fingerprint)
	if owner == "" {
		return fault.New(fault.CapabilityDenied, "%s needs the key of a %s, and your key %s (from %s) is not in the policy", spec.Name, spec.Role, fingerprint, key.Source).
			Next("ask an admin to add it to %s, or name another with 'neutron init --key PATH'", verify.PolicyPath)
	}
	s.Principal, s.Signer = owner, witness{signing.Signer{Key: key, Repo: s.Repo}, s}
	return s.requireRole(spec, role)
}

func (s *Session) requireRole(spec Spec, role verify.Role) error {
	if role.Includes(spec.Role) {
		return nil
	}
	return fault.New(fault.CapabilityDenied, "%s needs the role %s, and %q is a %s", spec.Name, spec.Role, s.Principal, role).
		Next("ask someone with that role, or ask an admin to change %s", verify.PolicyPath)
}

// witness notes that the caller has shown possession of the key. Until then
// the audit log counts the principal as claimed.
type witness struct {
	signer  refs.Signer
	session *Session
}

func (w witness) PublicKey() ssh.PublicKey { return w.signer.PublicKey() }

func (w witness) Sign(ctx context.Context, namespace string, message []byte) ([]byte, error) {
	armored, err := w.signer.Sign(ctx, namespace, message)
	if err != nil {
		return nil, err
	}
	if sig, err := signing.Verify(namespace, message, armored); err == nil && refs.FingerprintOf(sig.Key) == refs.FingerprintOf(w.PublicKey()) {
		w.session.proof = refs.ByKey
	}
	return armored, nil
}
