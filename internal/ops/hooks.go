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

// Invalidation implements dispatch.Writer.
func (w *Written) Invalidation() dispatch.Invalidation {
	return dispatch.Invalidation{Status: string(w.Status), Paths: w.Invalidated}
}

// HooksRequest says which hooks to install.
type HooksRequest struct {
	Program string // the neutron binary
	Server  bool   // pre-receive, even in a repository with a working tree
}

// Hooks lists the hooks that a call changed.
type Hooks struct {
	Dir   string       `json:"directory"`
	Hooks []hooks.Name `json:"hooks"`
}

// None of these needs a role: a server has no identity, and a first push no policy.
var (
	InstallHooks   = dispatch.Define(dispatch.Spec{Name: "hooks install", Mutates: true}, installHooks)
	UninstallHooks = dispatch.Define(dispatch.Spec{Name: "hooks uninstall", Mutates: true}, uninstallHooks)
	VerifyPush     = dispatch.Define(dispatch.Spec{Name: "verify"}, verifyPush)
)

func installHooks(ctx context.Context, s *dispatch.Session, req HooksRequest) (*Hooks, error) {
	dir, err := s.Repo.HooksDir(ctx)
	if err != nil {
		return nil, err
	}
	res := &Hooks{dir, []hooks.Name{hooks.PreCommit, hooks.PrePush}}
	if req.Server || s.Repo.Root == "" {
		res.Hooks = []hooks.Name{hooks.PreReceive}
	}
	for _, name := range res.Hooks {
		if err := hooks.Install(dir, name, req.Program); err != nil {
			return nil, err
		}
	}
	return res, nil
}

func uninstallHooks(ctx context.Context, s *dispatch.Session, _ struct{}) (*Hooks, error) {
	dir, err := s.Repo.HooksDir(ctx)
	if err != nil {
		return nil, err
	}
	res := &Hooks{dir, []hooks.Name{}}
	for _, name := range []hooks.Name{hooks.PreCommit, hooks.PrePush, hooks.PreReceive} {
		if found, err := hooks.Uninstall(dir, name); err != nil {
			return nil, err
		} else if found {
			res.Hooks = append(res.Hooks, name)
		}
	}
	return res, nil
}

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
			err = s.Store.CheckPush(update)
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
	hasPolicy := func(commit artifact.ObjectID) bool {
		policy, err := verify.PolicyAt(s.Store, commit)
		return policy != nil || fault.Is(err, fault.InvalidInput) || fault.Is(err, fault.UnsupportedRepository)
	}
	head, err := s.Repo.Resolve(string(update.New))
	if err != nil {
		return nil, err
	}
	forward := false
	if head != "" && hasPolicy(update.Old) {
		forward, _ = s.Repo.IsAncestor(update.Old, head)
	}
	var bases []artifact.ObjectID
	switch isMain := update.Name == main.Name; {
	case server && (isMain || s.Repo.Config[protectKey] != "") && !forward && hasPolicy(update.Old):
		return nil, fault.New(fault.UnverifiedChange, "rewriting or deleting this branch would drop changes that nobody approved dropping").
			Next("take them back with 'neutron undo' or 'git revert' instead")
	case head == "":
		return nil, nil
	case forward, isMain && hasPolicy(update.Old):
		bases = append(bases, update.Old)
	}
	if hasPolicy(main.Old) && (update.Name != main.Name || len(bases) == 0) {
		bases = append(bases, main.Old)
	}
	if len(bases) == 0 { // the remote has no policy yet, so this push brings the root of trust, if any
		bases = append(bases, "")
	}
	var report *verify.Report
	var base artifact.ObjectID
	for _, base = range bases {
		if report, err = verify.Range(ctx, s.Store, base, head); err == nil {
			break
		}
	}
	switch {
	case fault.Is(err, fault.NotInitialized):
		return nil, nil
	case report == nil:
		return nil, err
	}
	return &RangeResult{base, head, report}, err
}
