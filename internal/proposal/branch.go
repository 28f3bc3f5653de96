package proposal

import (
	"fmt"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/proposal/facts"
)

// BranchNotice is what to tell someone before a proposal lands on another branch
// than the one it began on, and otherwise "". An empty onto is a detached HEAD.
func (s Set) BranchNotice(id artifact.ID, onto git.RefName) string {
	began := facts.Of(s.repo()).Branch(id)
	if began == "" || began == onto {
		return ""
	}
	return fmt.Sprintf("%s began on %s, and is to land on %s", id.Short(), began.BranchName(), onto.BranchName())
}
