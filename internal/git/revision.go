package git

import (
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
)

// Resolve returns the commit that a revision names, or "" if it names none.
func (r *Repo) Resolve(revision string) (artifact.ObjectID, error) {
	if strings.HasPrefix(revision, "^") { // rev-parse would echo the negation
		return "", nil
	}
	// ":/text" runs to the end of the argument, so it is peeled by itself.
	if !strings.HasPrefix(revision, ":/") {
		revision += "^{commit}"
	}
	out, err := r.runDetached(command("rev-parse", "--quiet", "--verify", "--end-of-options", revision))
	if exitedWith(err, 1) || exitedWith(err, 128) && strings.Contains(revision, "@{") {
		return "", nil
	}
	return artifact.ObjectID(line(out)), err
}

// NeedCommit is Resolve for a revision that the user typed.
func (r *Repo) NeedCommit(revision string) (artifact.ObjectID, error) {
	id, err := r.Resolve(revision)
	switch {
	case err != nil || id != "":
		return id, err
	case r.Shallow:
		return "", fault.New(fault.HistoryIncomplete, "%q names no commit in this shallow clone", revision).
			Next("fetch every branch whole with: git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'")
	}
	return "", fault.New(fault.NotFound, "%q names no commit", revision).Next("check the name with 'git log', or fetch it")
}
