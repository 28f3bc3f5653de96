package facts

import (
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/record"
)

const branchKind = "branch"

// SetBranch records the branch that a proposal began on. An empty name, as for
// a detached HEAD, records nothing.
func (d Dir) SetBranch(id artifact.ID, branch git.RefName) error {
	if branch == "" {
		return nil
	}
	w := record.NewWriter(branchKind)
	record.Put(w, "ref", branch)
	return d.write(id, branchKind, w.Sealed())
}

// Branch returns the branch that a proposal began on, or "" if this clone does not know.
func (d Dir) Branch(id artifact.ID) git.RefName {
	data, _ := d.read(id, branchKind)
	r := record.NewReader(data, branchKind)
	name := record.Need(r, "ref", record.Text)
	if r.CloseSealed() != nil {
		return ""
	}
	return git.RefName(name)
}
