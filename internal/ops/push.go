package ops

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/hooks"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/verify"
)

// VerifyPush is the check of the pre-push and pre-receive hooks.
var VerifyPush = dispatch.Define(dispatch.Spec{Name: "verify"}, verifyPush)

// ReadPushes parses the standard input of a pre-push or pre-receive hook.
func ReadPushes(input io.Reader, hook hooks.Name) ([]git.RefUpdate, error) {
	var updates []git.RefUpdate
	lines := bufio.NewScanner(input)
	for lines.Scan() {
		fields := strings.Split(lines.Text(), " ")
		if hook == hooks.PrePush && len(fields) >= 4 { // what the user typed comes first, and may hold spaces
			last := fields[len(fields)-3:]
			fields = []string{last[2], last[0], last[1]}
		}
		if lines.Text() == "" {
			continue
		}
		var ids [2]artifact.ObjectID
		for i := range ids {
			id, err := record.Hex[artifact.ObjectID](fields[min(i, len(fields)-1)])
			if err != nil || len(fields) != 3 {
				return nil, fault.New(fault.InvalidInput, "%q is not a line of %s input", lines.Text(), hook).Next("let git run this command, through 'neutron hooks install'")
			}
			if strings.Trim(string(id), "0") != "" {
				ids[i] = id
			}
		}
		updates = append(updates, git.RefUpdate{Name: git.RefName(fields[2]), Old: ids[0], New: ids[1]})
	}
	return updates, lines.Err()
}

// PushRequest is a push that is about to happen.
type PushRequest struct {
	Updates []git.RefUpdate
	Remote  git.Remote // where it goes; empty on the server that gets it
}

// PushResult has a report for each protected ref.
type PushResult struct {
	Refs []RefResult `json:"refs"`
}

// RefResult is the report on one ref.
type RefResult struct {
	Ref git.RefName `json:"ref"`
	*RangeResult
}

func verifyPush(ctx context.Context, s *dispatch.Session, req PushRequest) (*PushResult, error) {
	var main git.RefUpdate
	var err error
	if server := req.Remote == ""; server || slices.Contains(s.Repo.Remotes(), req.Remote) {
		if main.Name, main.Old, err = s.Repo.MainBranch(req.Remote); err != nil {
			return nil, err
		}
		main.Name = git.RefName(strings.Replace(string(main.Name), "refs/remotes/"+string(req.Remote)+"/", "refs/heads/", 1))
	}
	res := &PushResult{Refs: []RefResult{}}
	var failure error
	for _, update := range req.Updates {
		var err error
		if req.Remote == "" && strings.HasPrefix(string(update.Name), "refs/neutron/") {
			err = checkRecordPush(s, update, main.Old)
		} else if protected(s.Repo, update.Name) {
			var report *RangeResult
			if report, err = verifyUpdate(ctx, s, update, main, req.Remote == ""); report != nil {
				res.Refs = append(res.Refs, RefResult{update.Name, report})
			}
			if err != nil {
				err = fmt.Errorf("%s: %w", update.Name, err)
			}
		}
		failure = cmp.Or(failure, err)
	}
	return res, failure
}

const protectKey = "neutron.protect"

// protected reports whether pushes to a ref are verified. By default every branch is.
func protected(repo *git.Repo, name git.RefName) bool {
	return slices.ContainsFunc(strings.Fields(cmp.Or(repo.Config[protectKey], "**")), func(pattern string) bool {
		if !strings.HasPrefix(pattern, "refs/") {
			pattern = "refs/heads/" + pattern
		}
		matched, err := doublestar.Match(pattern, string(name))
		return matched || err != nil && strings.HasPrefix(string(name), "refs/heads/") // a typo must not switch the check off
	})
}

// verifyUpdate judges the main branch from its old tip. Another branch passes
// from its old tip or from the main branch, since it may have been rebased.
func verifyUpdate(ctx context.Context, s *dispatch.Session, update, main git.RefUpdate, server bool) (*RangeResult, error) {
	head, err := s.Repo.Resolve(string(update.New))
	if err != nil {
		return nil, err
	}
	old, mainTip := withPolicy(s, update.Old), withPolicy(s, main.Old)
	isMain, named := update.Name == main.Name, server && s.Repo.Config[protectKey] != ""
	forward := false
	if head != "" && old != "" {
		forward, _ = s.Repo.IsAncestor(old, head)
	}
	switch {
	case (isMain && server || named) && old != "" && !forward:
		return nil, fault.New(fault.UnverifiedChange, "rewriting or deleting this branch would drop changes that nobody approved dropping").
			Next("take them back with 'neutron undo' or 'git revert' instead")
	case head == "":
		return nil, nil
	case isMain || mainTip == "": // with no policy on the remote yet, this push brings the root of trust
		return rangeResult(ctx, s, cmp.Or(old, mainTip), cmp.Or(old, mainTip), head)
	}
	if forward && old != mainTip {
		// The main branch's policy too, or someone removed there could go on here.
		res, err := rangeResult(ctx, s, old, old, head)
		if err == nil {
			res, err = rangeResult(ctx, s, mainTip, old, head)
		}
		if err == nil {
			return res, nil
		}
	}
	res, err := rangeResult(ctx, s, mainTip, mainTip, head)
	// What the branch had already is not judged again, by a policy that came later.
	if forward && fault.Is(err, fault.UnverifiedChange) && !slices.ContainsFunc(unverifiedIn(res.Report), func(id artifact.ObjectID) bool {
		had, _ := s.Repo.IsAncestor(id, old)
		return !had
	}) {
		res.Commits = slices.DeleteFunc(res.Commits, func(c verify.CommitReport) bool { return c.Verdict == verify.Unverified })
		err = nil
	}
	if err == nil && named {
		err = refuseUnreviewedFork(ctx, s, mainTip, head)
	}
	return res, err
}

// withPolicy returns commit if it has a policy file, and otherwise "".
func withPolicy(s *dispatch.Session, commit artifact.ObjectID) artifact.ObjectID {
	if policy, err := verify.PolicyAt(s.Store, commit); policy != nil || fault.Is(err, fault.InvalidInput) || fault.Is(err, fault.UnsupportedRepository) {
		return commit
	}
	return ""
}

func rangeResult(ctx context.Context, s *dispatch.Session, judge, base, head artifact.ObjectID) (*RangeResult, error) {
	report, err := verify.RangeUnder(ctx, s.Store, judge, base, head)
	switch {
	case fault.Is(err, fault.NotInitialized): // the project does not use neutron yet
		return nil, nil
	case report == nil:
		return nil, err
	}
	return &RangeResult{base, head, report}, err
}

func unverifiedIn(report *verify.Report) []artifact.ObjectID {
	var failed []artifact.ObjectID
	for _, commit := range report.Commits {
		if commit.Verdict == verify.Unverified {
			failed = append(failed, commit.Commit)
		}
	}
	return failed
}

// refuseUnreviewedFork keeps a branch from leaving the main branch in the middle
// of an attested run, whose single commits nobody has approved. The rest of such
// a run verifies as part of the whole history, and not from there.
func refuseUnreviewedFork(ctx context.Context, s *dispatch.Session, mainTip, head artifact.ObjectID) error {
	fork, err := s.Repo.ForkPoint(mainTip, head)
	if err != nil || withPolicy(s, fork) == "" {
		return err
	}
	fromFork, err := verify.Range(ctx, s.Store, fork, mainTip)
	if fromFork == nil || err == nil {
		return err
	}
	whole, err := verify.Range(ctx, s.Store, "", mainTip)
	if whole == nil {
		return err
	}
	failed := unverifiedIn(fromFork)
	if slices.ContainsFunc(whole.Commits, func(c verify.CommitReport) bool {
		return c.Verdict == verify.Attested && slices.Contains(failed, c.Commit)
	}) {
		return fault.New(fault.UnverifiedChange, "it leaves the main branch at %s, a state that nobody approved by itself", fork.Short()).
			Next("start the branch before or after that run of commits")
	}
	return nil
}
