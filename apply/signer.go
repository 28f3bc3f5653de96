package apply

import (
	"cmp"
	"context"
	"fmt"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/signing"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// FindSigner returns the user's key and name for a [Request]. It finds the key as
// the command does: in Git's config, ~/.ssh or ssh-agent. The policy in force must list it.
func FindSigner(ctx context.Context, store *refs.Store) (signer refs.Signer, author string, err error) {
	snap, err := store.Snapshot()
	if err != nil {
		return nil, "", err
	}
	repo := store.Git()
	_, policy, err := policyAtHead(ctx, snap)
	if err != nil {
		return nil, "", err
	}
	key, err := signing.Find(ctx, repo, policy.Lists)
	if err != nil {
		return nil, "", err
	}
	owner, _ := policy.Owner(refs.FingerprintOf(key.Public))
	if owner == "" {
		return nil, "", fault.New(fault.CapabilityDenied, "your key %s (from %s) is not in the policy", refs.FingerprintOf(key.Public), key.Source).
			Next("ask an admin to add it to %s", verify.PolicyPath)
	}
	name := cmp.Or(repo.Config["user.name"], repo.Getenv("GIT_AUTHOR_NAME"), string(owner))
	return signing.Signer{Key: key, Repo: repo}, fmt.Sprintf("%s <%s>", name, owner), nil
}
