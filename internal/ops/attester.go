package ops

import (
	"context"

	"github.com/neutron/neutron/verify"
)

// AsAttester returns the call as an attest would see it, or why the caller may not attest.
func (c Call) AsAttester(ctx context.Context) (_ Call, err error) {
	spec := Spec{Name: "attesting a commit", Role: verify.Maintainer, AnyBranch: true}
	if c.Proposals, err = c.loadProposals(ctx, spec, true); err != nil {
		return c, err
	}
	c.Policy = c.Proposals.Policy
	return c.admitByKey(ctx, spec)
}
