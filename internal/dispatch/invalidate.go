package dispatch

import (
	"context"
	"fmt"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git/hooks"
)

// Invalidation says which paths of the working tree a call has written.
type Invalidation struct {
	Status string
	Paths  []artifact.Path
}

// Writer is the result of an operation that can write to the working tree.
type Writer interface{ Invalidation() Invalidation }

// invalidate tells the post-apply hook. The writes stand whatever it does.
func (s *Session) invalidate(written Invalidation) {
	if len(written.Paths) == 0 {
		return
	}
	args := []string{written.Status, string(s.Effect.Artifact), string(s.Transaction)}
	if err := hooks.RunPostApply(context.Background(), s.Repo, args, written.Paths, s.Hooks); err != nil {
		s.Warn(fmt.Sprintf("the post-apply hook failed, which changes nothing: %v", err))
	}
}
