package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/draft"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/internal/proposal/submit"
)

// split returns the parts of the work that each get a proposal, or none if it has to stay in one.
func (p *proposer) split(ctx context.Context, work *draft.Work, fixes []git.Delta) ([]draft.Part, error) {
	if len(work.Commits) == 0 {
		return nil, nil
	}
	parts, err := p.draft.Split(ctx, work, p.plan.counted, fixes)
	if err == nil {
		parts, err = p.checkParts(ctx, parts)
	}
	if _, refused := errors.AsType[*fault.Error](err); refused || errors.Is(err, draft.ErrRewritten) {
		p.remark("this is one proposal and not a stack, because %v", err)
		return nil, nil
	}
	return parts, err
}

// checkParts merges and checks all the parts before any is stored, so that a refusal leaves no half of a
// stack. It returns those that change something.
func (p *proposer) checkParts(ctx context.Context, parts []draft.Part) (changing []draft.Part, err error) {
	tree, err := p.plan.below.OpenTree(ctx, p.author.Repo, artifact.BindPaths)
	if err != nil {
		return nil, err
	}
	for i, part := range parts {
		changes, err := p.author.Reader(tree).Replay(ctx, part.Deltas)
		if errors.Is(err, intake.ErrNoChange) {
			if part.Commit.ID != "" {
				p.remark("the commit %q adds no change, so it has no proposal", part.Commit.Subject())
			}
			continue
		} else if err == nil {
			_, tooLong := submit.CleanMessage(part.Commit.Message)
			err = cmp.Or(tooLong, p.author.Policy.CheckPolicyChange(p.author.Snapshot.Store(), changes), tree.CheckContainment(ctx, changes), tree.Assume(ctx, changes))
		}
		if err != nil {
			return nil, fmt.Errorf("part %d of %d is refused: %w", i+1, len(parts), err)
		}
		changing = append(changing, part)
	}
	return changing, nil
}

// storeStack stores a proposal for each part, on top of the one before. The first is the next version of the
// proposal that the draft started from. With an error it returns those that it has stored.
func (p *proposer) storeStack(ctx context.Context, parts []draft.Part) (stack []*submit.Stored, err error) {
	intent, old := p.intent(""), p.plan.revises
	for _, part := range parts {
		intent.Message = cmp.Or(strings.TrimSpace(part.Commit.Message), p.message, defaultMessage(p.draft))
		stored, err := p.store(ctx, intent, old, part.Deltas)
		switch unrevised := errors.Is(err, submit.ErrNotRevised); {
		case unrevised && old.Open():
			stored, err = existing(old.Artifact), nil
		case unrevised && len(parts) > 1: // nothing can build on a closed one
			stored, err = p.store(ctx, intent, nil, part.Deltas)
		}
		if err != nil && len(stack) > 0 {
			err = fmt.Errorf("the stack ends at %s: %w", stack[len(stack)-1].ID.Short(), err)
		}
		if err != nil {
			return stack, err
		}
		stack, intent.After, old = append(stack, stored), string(stored.ID), nil
		if p.author, err = p.author.Reload(); err != nil {
			return stack, err
		}
	}
	return stack, nil
}
