package main

import (
	"cmp"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops/admin"
	"github.com/neutron/neutron/internal/ops/query"
)

// The pre-commit framework keeps git's pre-push input to itself, and describes
// one ref of the push in variables. See _pre_push_ns in its commands/hook_impl.py.
// Under "pre-commit run" there is no push, and at most a range.

func frameworkVerifyCommand() command {
	return command{
		name:    "framework-verify",
		summary: "what the pre-commit framework's neutron-verify hook runs",
		details: "Verifies the ref that PRE_COMMIT_REMOTE_BRANCH names, as the pre-push hook does. Outside\n" +
			"a push it verifies PRE_COMMIT_FROM_REF..PRE_COMMIT_TO_REF, or else what 'verify' would.",
		example: "neutron hooks framework-verify",
		run:     runFrameworkVerify,
	}
}

func frameworkSyncCommand() command {
	return command{
		name:    "framework-sync",
		summary: "what the pre-commit framework's neutron-sync hook runs",
		details: "Syncs with the remote that is being pushed to. Outside a push it uses the default remote.",
		example: "neutron hooks framework-sync",
		flags:   []cli.Flag{switchFlag("keep-proposals", "do not send the open proposals")},
		run: func(in *invocation) (*reply, error) {
			req := admin.SyncRequest{Remote: frameworkTarget().forSync(in.repo), KeepProposals: in.flags.Bool("keep-proposals")}
			return call(in, admin.Sync, req, in.printSynced)
		},
	}
}

func frameworkTarget() pushTarget {
	name, url := git.Remote(os.Getenv("PRE_COMMIT_REMOTE_NAME")), git.Remote(os.Getenv("PRE_COMMIT_REMOTE_URL"))
	return pushTarget{name: cmp.Or(name, url), url: url}
}

func runFrameworkVerify(in *invocation) (*reply, error) {
	repo, to := in.repo, frameworkTarget()
	update := git.RefUpdate{Name: git.RefName(os.Getenv("PRE_COMMIT_REMOTE_BRANCH"))}
	from, head := os.Getenv("PRE_COMMIT_FROM_REF"), os.Getenv("PRE_COMMIT_TO_REF")
	if update.Name == "" || to.name == "" {
		var req query.RangeRequest
		if from != "" || head != "" {
			req.Range = from + ".." + head
		}
		return call(in, query.VerifyRange, req, in.printReport)
	}
	var err error
	// A push that includes a root commit comes with no range.
	if update.New, err = repo.NeedCommit(cmp.Or(head, os.Getenv("PRE_COMMIT_LOCAL_BRANCH"))); err != nil {
		return nil, err
	}
	// PRE_COMMIT_FROM_REF is the ref's old tip only sometimes. For a new branch it
	// is where the push leaves any of the remote's branches, verified or not.
	if update.Old, err = repo.RemoteTip(in.ctx, cmp.Or(to.url, to.name), update.Name); err != nil {
		return nil, err
	}
	return in.verifyPush(to, []git.RefUpdate{update})
}
