package query

import (
	"context"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
)

// Foldable says which files of a proposal a reviewer need not have open at first.
var Foldable = ops.Query(showing, foldable)

// FoldableFiles are the files that a program wrote, and those that the caller has marked as viewed.
type FoldableFiles struct {
	Generated map[artifact.Path]proposal.Generated `json:"generated"`
	Viewed    []artifact.Path                      `json:"viewed"`
}

func foldable(ctx context.Context, c ops.Call, req ops.Target) (*FoldableFiles, error) {
	a, err := c.Proposals.Load(req.ID)
	if err != nil {
		return nil, err
	}
	generated, err := c.Proposals.GeneratedFiles(ctx, a)
	if err != nil {
		return nil, err
	}
	return &FoldableFiles{generated, c.Proposals.ViewedFiles(ctx, c.Reader(ctx), a)}, nil
}
