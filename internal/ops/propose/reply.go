package propose

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Reply answers a comment, a request for changes or a rejection. It is not
// signed, whoever writes it, so it never counts as feedback.
var Reply = ops.Mutation(ops.Spec{Name: "reply", Role: verify.Proposer, ForAgents: true}, reply)

// ReplyRequest answers feedback on any version of the target.
type ReplyRequest struct {
	ops.Target
	To      string // the feedback's id, or a unique prefix of it
	Message string
}

// Validate checks that there is something to say, and something to say it to.
func (r ReplyRequest) Validate() error {
	if strings.TrimSpace(r.Message) == "" {
		return fault.New(fault.InvalidInput, "a reply needs a text").Next("give it with -m")
	} else if r.To == "" {
		return fault.New(fault.InvalidInput, "the comment's id is empty").Next("find it with 'neutron status %s'", safetext.ShellWord(r.ID))
	}
	return nil
}

// Replied is a reply that was stored.
type Replied struct {
	ID    artifact.ID         `json:"id"` // the proposal's latest version
	Reply proposal.FeedbackID `json:"reply"`
	To    proposal.FeedbackID `json:"to"`
	// Unanswered has the requests for changes that a wait for feedback still returns on.
	Unanswered []proposal.FeedbackID `json:"unanswered,omitempty"`
}

func reply(ctx context.Context, c ops.Call, req ReplyRequest) (_ *Replied, did ops.Effect, err error) {
	p, err := c.Proposals.FindLatest(req.ID)
	if err != nil {
		return nil, did, err
	}
	said, unreadable := c.Proposals.Feedback(ctx, p)
	to, err := findFeedback(said, req.To, p.ID)
	if err != nil {
		return nil, did, cmp.Or(unreadable, err)
	}
	note := refs.Note{Kind: refs.Reply, ReplyTo: artifact.Digest(to.ID), Message: req.Message}
	for _, request := range said.AnsweredBy(to) {
		note.Answers = append(note.Answers, artifact.Digest(request.ID))
	}
	// It is filed with what it answers, unless this clone lacks that version.
	if note, err = c.Author().AddNote(ctx, cmp.Or(c.Proposals.Get(to.Proposal).Artifact, p.Artifact), note); err != nil {
		return nil, did, err
	}
	res := &Replied{ID: p.ID, Reply: proposal.FeedbackID(note.Digest()), To: to.ID}
	for _, request := range said.Unanswered() {
		if !slices.Contains(note.Answers, artifact.Digest(request.ID)) {
			res.Unanswered = append(res.Unanswered, request.ID)
		}
	}
	return res, ops.Effect{Artifact: note.Artifact, Evidence: note.Digest(), Changed: true}, nil
}

func findFeedback(said proposal.Conversation, prefix string, on artifact.ID) (proposal.Feedback, error) {
	found := slices.DeleteFunc(slices.Clone(said), func(f proposal.Feedback) bool { return !strings.HasPrefix(string(f.ID), strings.ToLower(prefix)) })
	switch len(found) {
	case 0:
		return proposal.Feedback{}, fault.New(fault.NotFound, "%s has no comment with the id %q", on.Short(), prefix).
			Next("'neutron status %s' shows each one's id in brackets", on.Short())
	case 1:
		return found[0], nil
	}
	return proposal.Feedback{}, fault.New(fault.InvalidInput, "the id %s is ambiguous: it starts %d comments' ids", prefix, len(found)).Next("give more digits")
}
