// Package decide has the operations by which a maintainer signs a note about a
// change. Nothing in internal/agent may import it.
package decide

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// The operations that sign a decision.
var (
	Approve = ops.Mutation(ops.Spec{Name: "approve", Role: verify.Maintainer}, approve)
	Reject  = ops.Mutation(ops.Spec{Name: "reject", Role: verify.Maintainer}, reject)
	Revoke  = ops.Mutation(ops.Spec{Name: "revoke", Role: verify.Maintainer}, revoke)
)

func reject(ctx context.Context, c ops.Call, req ops.CloseRequest) (_ *ops.Noted, did ops.Effect, err error) {
	if strings.TrimSpace(req.Message) == "" {
		return nil, did, fault.New(fault.InvalidInput, "a rejection needs a reason").Next("tell the proposer why with -m")
	}
	p, err := c.Proposals.Find(req.ID)
	if err != nil {
		return nil, did, err
	}
	if err := c.Proposals.CheckOpen(p); err != nil {
		return nil, did, err
	}
	return c.AddNote(ctx, p.Artifact, refs.Note{Kind: refs.Rejection, Message: req.Message})
}

// RevokeRequest takes back the caller's approvals of an artifact, or everyone's.
type RevokeRequest struct {
	ops.Target
	Message string
	All     bool
}

func revoke(ctx context.Context, c ops.Call, req RevokeRequest) (_ *ops.Noted, did ops.Effect, err error) {
	p, err := c.Proposals.Find(req.ID)
	if err != nil {
		return nil, did, err
	} else if p.Damage != nil && !p.ForeignReceipt {
		return nil, did, p.Damage
	}
	var revokes []artifact.Digest
	others := false
	for _, note := range slices.Concat(p.Notes, p.History.Approvals) {
		if _, revoked := c.Policy.RevocationOf(note, p.Notes); note.Kind != refs.Approval || revoked {
			continue
		}
		if owner, _ := c.Policy.Owner(note.Key()); owner == c.Principal || req.All {
			revokes = append(revokes, note.Digest())
		} else {
			others = true
		}
	}
	switch slices.Sort(revokes); {
	case len(revokes) > 0:
		return c.AddNote(ctx, p.Artifact, refs.Note{Kind: refs.Revocation, Revokes: slices.Compact(revokes), Message: req.Message})
	case others:
		return nil, did, fault.New(fault.NotFound, "you have no approval of %s to take back", p.ID.Short()).Next("add --all to revoke other people's")
	}
	return nil, did, fault.New(fault.NotFound, "%s has no approval to take back", p.ID.Short()).Next("see 'neutron status %s'", p.ID.Short())
}

// Comment signs a remark on one file of a proposal. It decides nothing, and may
// follow a decision.
var Comment = ops.Mutation(ops.Spec{Name: "comment", Role: verify.Maintainer}, comment)

// CommentRequest names the place either as Typed, or as Path and Line.
type CommentRequest struct {
	ops.Target
	Typed   string // PATH or PATH:LINE
	Path    artifact.Path
	Line    int // in the proposed file, or the old one if it is deleted; 0 for all of it
	Message string
}

// Validate checks that there is something to say.
func (r CommentRequest) Validate() error {
	if strings.TrimSpace(r.Message) == "" {
		return fault.New(fault.InvalidInput, "a comment needs a text").Next("give it with -m")
	}
	return nil
}

func comment(ctx context.Context, c ops.Call, req CommentRequest) (_ *ops.Noted, did ops.Effect, err error) {
	a, err := c.Proposals.Load(req.ID)
	if err != nil {
		return nil, did, err
	}
	if req.Path == "" {
		if req.Path, req.Line, err = readPlace(c.Repo, a, req.Typed); err != nil {
			return nil, did, err
		}
	}
	if err := proposal.CheckDeclared(a, req.Path); err != nil {
		return nil, did, err
	}
	if change, _ := a.Change(req.Path); req.Line != 0 {
		var counter lineCounter
		if !change.After.Exists() {
			change.After = change.Before
		}
		if err := c.Store.CopyContent(&counter, change.After); err != nil {
			return nil, did, err
		}
		if req.Line < 0 || req.Line > counter.lines {
			return nil, did, fault.New(fault.InvalidInput, "%s has %s in the proposal", req.Path, safetext.Count(counter.lines, "line")).
				Next("give one of those, or no line for the whole file")
		}
	}
	return c.AddNote(ctx, a, refs.Note{Kind: refs.Comment, Path: req.Path, Line: req.Line, Message: req.Message})
}

// readPlace reads PATH[:LINE]. A name may itself end in a colon and digits, so
// the whole is tried first.
func readPlace(repo *git.Repo, a *refs.Artifact, typed string) (path artifact.Path, line int, err error) {
	found, err := intake.Select(repo, a.Paths(), []string{typed})
	if colon := strings.LastIndexByte(typed, ':'); err != nil && colon > 0 {
		if number, notNumber := strconv.Atoi(typed[colon+1:]); notNumber == nil {
			if number < 1 {
				return "", 0, fault.New(fault.InvalidInput, "lines count from 1").Next("give no line for the whole file")
			}
			typed, line = typed[:colon], number
			found, err = intake.Select(repo, a.Paths(), []string{typed})
		}
	}
	if err != nil {
		return "", 0, err
	}
	// A file sorts before those that a directory of its name holds.
	if len(found) > 1 && !found[0].Holds(found[1]) {
		return "", 0, fault.New(fault.InvalidInput, "%q is a directory, and a comment is on one file", typed).Next("name one of %s", safetext.List(found))
	}
	return found[0], line, nil
}

type lineCounter struct {
	lines   int
	midLine bool
}

func (c *lineCounter) Write(p []byte) (int, error) {
	for _, b := range p {
		if !c.midLine {
			c.lines++
		}
		c.midLine = b != '\n'
	}
	return len(p), nil
}
