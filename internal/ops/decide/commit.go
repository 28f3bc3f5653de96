package decide

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/git/hooks"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/safetext"
)

// CommitRequest asks for a commit of the index, which the caller goes on to attest.
type CommitRequest struct {
	git.CommitOptions
	Output io.Writer `json:"-"` // for what git, the hooks and the editor print
	// CanConfirm returns why nobody could be asked to sign, or nil.
	CanConfirm func() error `json:"-"`
}

// Validate checks the options that need no repository.
func (r CommitRequest) Validate() error {
	if r.Message != "" && r.File != "" {
		return fault.New(fault.InvalidInput, "a commit has one message").Next("give -m or -F, not both")
	}
	return nil
}

// Committed is a commit that git has made.
type Committed struct {
	Commit   artifact.ObjectID `json:"commit"`
	Subject  string            `json:"subject"`
	Merge    bool              `json:"merge"`
	Previous artifact.ObjectID `json:"previous_head,omitempty"`
	Base     artifact.ObjectID `json:"base,omitempty"` // from which it is verified and attested
	Verified bool              `json:"verified"`
	// Rewritten lists the paths at which the commit differs from what was staged.
	Rewritten []artifact.Path `json:"changed_by_hooks,omitempty"`
	// BaseUnverified says that Base is not pushed yet, and does not verify.
	BaseUnverified bool `json:"base_unverified,omitempty"`
}

// Range returns what to attest unless the commit is verified.
func (c *Committed) Range() string { return string(c.Base) + ".." + string(c.Commit) }

// Commit runs 'git commit', and says what to attest. It signs nothing. If the commit is going to
// need an attestation that the caller could not give, it refuses before git runs.
var Commit = ops.Mutation(ops.Spec{Name: "commit"}, commit)

func commit(ctx context.Context, c ops.Call, req CommitRequest) (_ *Committed, did ops.Effect, err error) {
	planned, base, err := planCommit(ctx, c, req)
	if err != nil {
		return nil, did, err
	}
	made, err := runCommit(ctx, c, req)
	if err != nil {
		return nil, did, err
	}
	did.Changed = true
	if !isOnParentsOf(made, planned) {
		return nil, did, fault.New(fault.ProjectStateMismatch, "HEAD is now %s, which a hook or another process must have put there, so nothing is attested", made.ID.Short()).
			Next("read 'git reflog'; 'neutron verify' says what to attest")
	}
	res := &Committed{Commit: made.ID, Subject: made.Subject(), Merge: len(made.Parents) > 1, Previous: c.Head.ID, Base: base}
	rewritten, err := c.Repo.DiffTrees(planned.Tree, made.Tree)
	if err != nil {
		return res, did, err
	}
	for _, delta := range rewritten {
		res.Rewritten = append(res.Rewritten, delta.Path)
	}
	if res.Verified, err = verifies(ctx, c.Store, base, made.ID); err != nil {
		return res, did, err
	}
	if res.BaseUnverified, err = awaitsAttestation(ctx, c.Store, base); err != nil {
		c.Warn("the commits before this one were not checked: " + err.Error())
	}
	return res, did, nil
}

// planCommit makes every check that needs no more than the index. It returns a stand-in for
// the commit, and the base of its range.
func planCommit(ctx context.Context, c ops.Call, req CommitRequest) (planned git.Commit, base artifact.ObjectID, err error) {
	if err := c.Repo.NeedWorkTree(); err != nil {
		return planned, "", err
	}
	operation, err := c.Repo.OperationInProgress()
	if err := cmp.Or(err, checkNoTransaction(c), checkAmend(req.Amend, c.Head, operation)); err != nil {
		return planned, "", err
	}
	if planned, err = c.Repo.PreviewCommit(ctx, c.Head, req.CommitOptions); err != nil {
		return planned, "", err
	}
	if !req.Amend && operation != "merge" {
		if changes, err := c.Repo.ChangesOf(planned); err != nil {
			return planned, "", err
		} else if len(changes) == 0 {
			return planned, "", nothingToCommit(ctx, c, req, operation)
		}
	}
	if base, err = targetParent(c.Repo, planned); err == nil && req.Amend {
		// The attestation of a run of commits stops covering any of them once the last is changed.
		base, _, err = verifiedFrom(ctx, c.Store, base, c.Head)
	}
	if err != nil {
		return planned, "", err
	}
	if verified, err := verifies(ctx, c.Store, base, planned.ID); verified || err != nil {
		return planned, base, err
	}
	if err := checkAttestable(ctx, c, base, planned, operation); err != nil {
		return planned, "", err
	}
	return planned, base, req.CanConfirm()
}

// checkNoTransaction refuses while the working tree may be half written.
func checkNoTransaction(c ops.Call) error {
	switch pending, err := apply.FindPending(c.Store); {
	case pending == nil:
		return err
	case pending.Running:
		return fault.New(fault.TransactionConflict, "another neutron process is writing to this checkout").Next("try again in a moment")
	default:
		return fault.New(fault.UnknownMutationState, "transaction %s did not finish, so its paths may be half written", pending.Transaction).Next("run 'neutron recover'")
	}
}

func checkAmend(amend bool, head git.Commit, operation string) error {
	switch {
	case amend && head.ID == "":
		return fault.New(fault.InvalidInput, "this branch has no commit to amend").Next("leave --amend out")
	case amend && operation != "":
		return fault.New(fault.InvalidInput, "a %s is in progress, so there is nothing to amend yet", operation).Next("leave --amend out, or run 'git %s --abort'", operation)
	}
	return nil
}

func nothingToCommit(ctx context.Context, c ops.Call, req CommitRequest, operation string) error {
	refusal := fault.New(fault.InvalidInput, "there is nothing to commit")
	if operation != "" {
		return refusal.Next("the %s changes nothing; leave it out with 'git %[1]s --skip'", operation)
	}
	hint := "stage your changes with 'git add'"
	if !req.All {
		hint += ", or add -a for the edits to all tracked files"
	}
	if waiting, err := awaitsAttestation(ctx, c.Store, c.Head.ID); err == nil && waiting {
		hint += "\nthe last commit does not verify; attest it with 'neutron commit --amend --no-edit', or see 'neutron verify'"
	}
	return refusal.Next("%s", hint)
}

// checkAttestable refuses what Attest would refuse once the commit is made.
func checkAttestable(ctx context.Context, c ops.Call, base artifact.ObjectID, planned git.Commit, operation string) error {
	attester, err := c.AsAttester(ctx)
	if fault.Is(err, fault.CapabilityDenied) {
		instead := "propose the change with 'neutron propose --take -m MESSAGE', or commit it"
		if operation != "" {
			instead = "conclude the " + operation
		}
		return fault.From(err).Next("%s\nwithout that, %s with 'git commit --no-verify' for a maintainer to attest", fault.From(err).Hint, instead)
	} else if err != nil {
		return err
	}
	if changes, err := c.Repo.DiffCommits(base, planned.ID); err != nil {
		return err
	} else if len(changes) == 0 {
		way := "git reset --soft " + base.Short()
		if operation != "" {
			way = "git " + operation + " --abort"
		}
		return fault.New(fault.InvalidInput, "the result has the very files of %s, so there is no change that could be attested", base.Short()).
			Next("keep some of the change, or drop it with '%s'", way)
	}
	if _, err := describeRange(ctx, c.Store, attester.Policy, string(base)+".."+string(planned.ID)); err != nil {
		return err
	}
	if _, _, err := attester.ReceiptSigner(ctx); err != nil {
		return err
	}
	return c.CheckLedger()
}

// runCommit returns HEAD after 'git commit', or an error if git made no commit.
func runCommit(ctx context.Context, c ops.Call, req CommitRequest) (git.Commit, error) {
	env, release, err := hooks.PostponeCheck(c.Repo, c.Head.ID)
	if err != nil {
		return git.Commit{}, err
	}
	defer release()
	if err := ctx.Err(); err != nil {
		return git.Commit{}, err
	}
	messageFile, failure := c.Repo.CommitIndex(ctx, req.CommitOptions, env, req.Output)
	made, err := c.Repo.Head()
	switch {
	case failure == nil || err != nil:
		return made, err
	case made.ID == c.Head.ID:
		hint := "remove the cause that git or its hook gave above, and run the command again"
		if messageFile != "" {
			hint += "\nthe message is in " + safetext.ShellWord(messageFile) + " until the next commit"
		}
		return made, fault.New(fault.CommandFailed, "no commit was made: %w", failure).Next("%s", hint)
	}
	// Git may have been interrupted after its commit, or have lost a race with another.
	return made, fault.New(fault.CommitFailed, "%w, yet HEAD has moved to %s, which is not attested", failure, made.ID.Short()).
		Next("read 'git reflog'; 'neutron verify' says what to attest")
}

// isOnParentsOf reports whether made is the planned commit as far as its place in history goes.
// Git leaves out a parent that another one contains.
func isOnParentsOf(made, planned git.Commit) bool {
	return (len(made.Parents) == 0) == (len(planned.Parents) == 0) &&
		!slices.ContainsFunc(made.Parents, func(id artifact.ObjectID) bool { return !slices.Contains(planned.Parents, id) })
}
