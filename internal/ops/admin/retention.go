package admin

import (
	"context"
	"time"

	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// retentionRules tells sync and gc what to keep. With an empty policy it keeps
// everything that only a policy could allow them to drop.
type retentionRules struct {
	*verify.Policy
	repo *git.Repo
	main *blobSearch // nil until it is needed
}

func (r *retentionRules) Expired(month time.Time) bool { return pastRetention(r.Policy, month) }

// InHistory looks only at the main branch. Any other may yet be rebased, and
// verifying a rebased change needs the payload.
func (r *retentionRules) InHistory(ctx context.Context, a *refs.Artifact) (bool, error) {
	if r.main == nil {
		_, tip, err := r.repo.MainBranch(r.repo.DefaultRemote())
		if err != nil {
			return false, err
		}
		r.main = newBlobSearch(r.repo, tip)
	}
	return r.main.holds(ctx, a)
}

// pastRetention reports whether the month that starts then ended longer ago than
// the policy keeps events. A retention of zero keeps all.
func pastRetention(policy *verify.Policy, month time.Time) bool {
	return policy.Retention > 0 && time.Since(month.AddDate(0, 1, 0)) > policy.Retention
}
