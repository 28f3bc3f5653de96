package mcp

import (
	"strings"
	"time"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/propose"
	"github.com/neutron/neutron/internal/ops/query"
)

// Many clients give up on a call after a minute.
const (
	defaultWaitSeconds = 50
	maxWaitSeconds     = 600
)

func waitTool() tool {
	type arguments struct {
		ID       string `json:"id" jsonschema:"the proposal's id, or a unique prefix of it"`
		Feedback bool   `json:"feedback,omitempty" jsonschema:"also return when a reviewer requests changes"`
		Seconds  *int   `json:"timeout_seconds,omitempty" jsonschema:"give up after this long: 50 if left out, at most 600, and 0 to look once"`
	}
	return with(tool{
		name: "wait", title: "Wait for a decision, or for a request for changes", blocks: true, rest: "call status",
		description: "Block until the latest version of a proposal is approved, applied or closed, then give its status. " +
			"With feedback it also returns, with 'changes_requested', on a request that you have not answered by a new version or by reply. " +
			"After the error timed-out, call it again.",
	}, func(c *call, args arguments) (any, error) {
		seconds := defaultWaitSeconds
		if args.Seconds != nil {
			seconds = *args.Seconds
		}
		if seconds < 0 || seconds > maxWaitSeconds {
			return nil, fault.New(fault.InvalidInput, "timeout_seconds must be from 0 to %d", maxWaitSeconds).Next("to wait longer, call it again")
		}
		// To the operation, a timeout of zero is none.
		timeout := max(time.Duration(seconds)*time.Second, time.Nanosecond)
		return perform(c, query.Wait, query.WaitRequest{Target: ops.Target{ID: args.ID}, Timeout: timeout, Feedback: args.Feedback})
	})
}

func replyTool() tool {
	type arguments struct {
		ID      string `json:"id" jsonschema:"the proposal's id, or a unique prefix of it"`
		Comment string `json:"comment" jsonschema:"the 'id' of an entry of the proposal's 'feedback', or a unique prefix of it"`
		Message string `json:"message" jsonschema:"your answer"`
	}
	return with(tool{
		name: "reply", title: "Answer a reviewer's comment", changes: true,
		description: "Answer a comment, a request for changes or a rejection. The reply is unsigned, and decides nothing. " +
			"A reply to a request, or one to each comment, answers it without a new version; 'unanswered' lists the requests that are left.",
	}, func(c *call, args arguments) (any, error) {
		if strings.TrimSpace(args.Message) == "" {
			return nil, fault.New(fault.InvalidInput, "the message is empty").Next("give your answer in it")
		}
		return perform(c, propose.Reply, propose.ReplyRequest{Target: ops.Target{ID: args.ID}, To: args.Comment, Message: args.Message})
	})
}
