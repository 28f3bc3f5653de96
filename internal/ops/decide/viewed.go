package decide

import (
	"context"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal/facts"
	"github.com/neutron/neutron/verify"
)

// MarkViewed remembers which files of a proposal the caller has marked as viewed. The marks
// only choose what is folded for that person, so they are neither signed nor audited.
var MarkViewed = ops.Query(ops.Spec{Name: "mark viewed", Role: verify.Reader}, markViewed)

// ViewedRequest names all the files that are marked. The others lose their marks.
type ViewedRequest struct {
	ops.Target
	Paths []artifact.Path
}

func markViewed(ctx context.Context, c ops.Call, req ViewedRequest) (done struct{}, err error) {
	a, err := c.Proposals.Load(req.ID)
	if err != nil {
		return done, err
	}
	return done, facts.Of(c.Repo).SetViewed(a.ID, c.Reader(ctx), req.Paths)
}
