package git

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
)

const branchPrefix = "refs/heads/"

// BranchName returns a branch's name as people write it. The empty name is a detached HEAD.
func (n RefName) BranchName() string {
	return cmp.Or(strings.TrimPrefix(string(n), branchPrefix), "a detached HEAD")
}

// ParseBranch returns the ref for a branch's short name, if git allows that name.
func (r *Repo) ParseBranch(name string) (RefName, error) {
	ref := branchPrefix + name
	_, err := r.runDetached(command("check-ref-format", ref))
	if exitedWith(err, 1) || name == "HEAD" || name == "@" || strings.HasPrefix(name, "-") || strings.HasPrefix(name, "refs/") {
		return "", fault.New(fault.InvalidInput, "%q is not a branch's name", name).Next("give a short name, such as fix-retry")
	}
	return RefName(ref), err
}

// BranchTip returns the commit of a branch that is about to be moved, or "" if it can
// be created. It refuses one that a working tree has checked out, as 'git branch -f' does.
func (r *Repo) BranchTip(ctx context.Context, branch RefName) (artifact.ObjectID, error) {
	out, err := r.run(ctx, command("for-each-ref", "--format=%(refname)%00%(objectname)%00%(symref)%00%(worktreepath)%00", branchPrefix))
	if err != nil {
		return "", err
	}
	var tip artifact.ObjectID
	for fields := range slices.Chunk(strings.Split(string(out), "\x00"), 4) {
		switch name := RefName(strings.TrimPrefix(fields[0], "\n")); {
		case len(fields) < 4:
		case strings.HasPrefix(string(name), string(branch)+"/"), strings.HasPrefix(string(branch), string(name)+"/"):
			return "", fault.New(fault.InvalidInput, "there cannot be a branch %s beside %s", branch.BranchName(), name.BranchName()).Next("choose another name")
		case name != branch:
		case fields[2] != "":
			return "", fault.New(fault.InvalidInput, "%s is a symbolic ref", branch.BranchName()).Next("name %s itself", RefName(fields[2]).BranchName())
		case fields[3] != "":
			return "", fault.New(fault.InvalidInput, "the branch %s is checked out in %q", branch.BranchName(), fields[3]).
				Next("run 'neutron land' there without --branch, or choose another name")
		default:
			tip = artifact.ObjectID(fields[1])
		}
	}
	return tip, nil
}

// CheckIdentity refuses if git could not name the author and committer of a commit.
func (r *Repo) CheckIdentity(ctx context.Context) error {
	for _, variable := range []string{"GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"} {
		if _, err := r.run(ctx, command("var", variable)); exitedWith(err, 128) {
			return fault.New(fault.InvalidInput, "git does not know who would make the commit").Next("set user.name and user.email with 'git config'")
		} else if err != nil {
			return err
		}
	}
	return nil
}

// CommitTree makes a commit in the user's name, signed if commit.gpgSign says so. It
// runs no hook and moves no ref.
func (r *Repo) CommitTree(ctx context.Context, tree, parent artifact.ObjectID, message string) (artifact.ObjectID, error) {
	commit := command("commit-tree", string(tree), "-p", string(parent))
	if r.Config.Bool("commit.gpgsign", false) {
		commit.args = append(commit.args, "-S")
	}
	commit.stdin = strings.NewReader(message)
	out, err := r.run(ctx, commit)
	return artifact.ObjectID(line(out)), err
}
