package admin

import (
	"context"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/signing"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// KeyView describes the user's signing key.
type KeyView struct {
	Fingerprint refs.Fingerprint `json:"fingerprint"`
	Public      string           `json:"public"`
	File        string           `json:"file,omitempty"`
	Source      string           `json:"source"`
	Unprotected bool             `json:"unprotected"`
	Principal   verify.Principal `json:"principal,omitempty"` // empty if the policy does not list it
	Role        verify.Role      `json:"role,omitempty"`
}

func viewKey(key signing.Key, policy *verify.Policy) KeyView {
	view := KeyView{
		Fingerprint: refs.FingerprintOf(key.Public), Public: signing.FormatPublicKey(key.Public),
		File: key.File, Source: key.Source, Unprotected: key.Unprotected(),
	}
	if policy != nil {
		view.Principal, view.Role = policy.Owner(view.Fingerprint)
	}
	return view
}

func chooseKey(ctx context.Context, repo *git.Repo, named string, policy *verify.Policy) (signing.Key, error) {
	if named == "" {
		return signing.Find(ctx, repo, func(key ssh.PublicKey) bool { return policy == nil || policy.Lists(key) })
	}
	if _, err := signing.ParsePublicKey(named); err != nil && !strings.HasPrefix(named, "key::") && !strings.HasPrefix(named, "~/") {
		if named, err = filepath.Abs(named); err != nil {
			return signing.Key{}, err
		}
	}
	return signing.Load(repo, named, "--key")
}
