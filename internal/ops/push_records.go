package ops

import (
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/verify"
)

// checkRecordPush is the server's rule for a ref under refs/neutron/. mainTip is
// the main branch before the push; without a policy there, no audit month expires.
func checkRecordPush(s *dispatch.Session, update git.RefUpdate, mainTip artifact.ObjectID) error {
	if err := s.Keeper.CheckPush(update); err != nil {
		return err
	}
	return s.Keeper.CheckAuditPush(update, func(month time.Time) (bool, error) {
		policy, err := verify.PolicyAt(s.Store, mainTip)
		if err != nil || policy == nil {
			return false, err
		}
		return pastRetention(policy, month), nil
	})
}

// pastRetention reports whether the month that starts then ended longer ago than
// the policy keeps events. A retention of zero keeps all.
func pastRetention(policy *verify.Policy, month time.Time) bool {
	return policy.Retention > 0 && time.Since(month.AddDate(0, 1, 0)) > policy.Retention
}
