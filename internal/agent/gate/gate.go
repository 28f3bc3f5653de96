// Package gate decides whether an agent may use a tool. It goes by the tool's name alone, and denies on any
// error.
package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"

	"github.com/neutron/neutron/internal/agent/gate/lease"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/sys/jsonobj"
	"github.com/neutron/neutron/internal/sys/proc"
)

// Tool is the name by which an agent's runtime knows a tool.
type Tool string

// ForLog truncates the name, which a model may have made up.
func (t Tool) ForLog() string { return string(t[:min(len(t), 128)]) }

// OwnPrefix turns the name of one of neutron's MCP tools into a runtime's name for it.
const OwnPrefix = "mcp__neutron__"

// The tools that lead to a lease.
const (
	RecoverTool Tool = OwnPrefix + "context_recover"
	PromoteTool Tool = OwnPrefix + "lease_promote"
)

// OwnTools are neutron's tools. None of them writes to a working tree.
var OwnTools = []Tool{
	OwnPrefix + "propose", OwnPrefix + "list", OwnPrefix + "show", OwnPrefix + "status", OwnPrefix + "withdraw",
	OwnPrefix + "wait", OwnPrefix + "reply", OwnPrefix + "verify", RecoverTool, PromoteTool, OwnPrefix + "audit_log_query",
}

var readingTools = []Tool{
	"Read", "Grep", "Glob", "Ls", "Find", // Claude Code
	"read", "grep", "find", "ls", // Pi
}

// Broker decides about every other tool.
type Broker interface {
	// Check returns nil if the tool may be used now.
	Check(context.Context, Tool) error
	// Forget ends the lease, because the agent has lost its context.
	Forget(context.Context, lease.Cause) error
}

// Supported refuses a system on which a broker cannot tell who calls it.
func Supported() error {
	if proc.Traceable {
		return nil
	}
	return fault.New(fault.CapabilityDenied, "the gate works on Linux and macOS, and this is %s", runtime.GOOS).
		Next("run the agent there, or under WSL; drafts and the MCP server work without the gate")
}

// NoIdentity is the refusal of a caller that does not say which run it is in.
func NoIdentity() error {
	return fault.New(fault.CapabilityDenied, "this process does not carry the id, generation and socket of a run, so it can have no lease").
		Next("read with the read-only tools and send your change with %spropose, or ask the user to start you with 'neutron run'", OwnPrefix)
}

// Handle reads one hook event, and returns nil if the runtime may go on. It
// returns when ctx ends, whatever the input or the broker is doing.
func Handle(ctx context.Context, input io.Reader, broker Broker) error {
	verdict := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				verdict <- fault.New(fault.CapabilityDenied, "the gate failed: %v", cause).Next("stop, and tell the user")
			}
		}()
		verdict <- handle(ctx, input, broker)
	}()
	select {
	case err := <-verdict:
		return err
	case <-ctx.Done():
		return fault.New(fault.CapabilityDenied, "the gate could not decide in time").Next("try once more; if it fails again, tell the user")
	}
}

func handle(ctx context.Context, input io.Reader, broker Broker) error {
	if err := Supported(); err != nil {
		return err
	}
	e, err := readEvent(input)
	if err != nil {
		return fault.New(fault.CapabilityDenied, "the hook's input is malformed: %w", err).Next("stop, and tell the user")
	}
	if cause, forgets := contextLoss[e.name]; forgets {
		if e.source == "compact" {
			cause = lease.Compacted
		}
		return broker.Forget(ctx, cause)
	}
	if slices.Contains(readingTools, e.tool) || slices.Contains(OwnTools, e.tool) {
		return nil
	}
	if e.session == "" {
		err = fault.New(fault.CapabilityDenied, "the hook's input names no session").Next("stop, and tell the user")
	} else if err = broker.Check(ctx, e.tool); err == nil {
		return nil
	}
	return fault.New(fault.CapabilityDenied, "%q is blocked: %w", e.tool.ForLog(), err).Next("%s", fault.From(err).Hint)
}

// EventName is a runtime's name for the moment at which it calls a hook.
type EventName string

// toolEvents come before a tool runs. Shell commands in a skill skip the first.
var toolEvents = []EventName{"PreToolUse", "PreSkillShellCommand"}

// Events returns every event at which a runtime must call the gate.
func Events() []EventName { return slices.Concat(toolEvents, slices.Sorted(maps.Keys(contextLoss))) }

// contextLoss holds the events after which an agent may no longer know the rules.
var contextLoss = map[EventName]lease.Cause{
	"SessionStart": lease.NewSession, "PreCompact": lease.Compacted, "PostCompact": lease.Compacted, "SessionEnd": lease.NewSession,
}

const (
	maxEventBytes = 64 << 20
	maxToolBytes  = 1 << 10
)

// event is the part of a hook's input that the gate looks at.
type event struct {
	name    EventName
	tool    Tool
	session string
	source  string
}

// readEvent takes the keys one by one. Decoding into a struct would accept them
// in any case, and let a repeated one win.
func readEvent(input io.Reader) (event, error) {
	var e event
	fields := map[string]*string{
		"hook_event_name": (*string)(&e.name), "tool_name": (*string)(&e.tool), "session_id": &e.session, "source": &e.source,
	}
	err := jsonobj.Walk(io.LimitReader(input, maxEventBytes), func(key string, value *json.Decoder) (err error) {
		if field := fields[key]; field != nil {
			err = value.Decode(field)
		} else {
			err = value.Decode(new(json.RawMessage))
		}
		if err != nil {
			return fmt.Errorf("%q: %w", key, err)
		}
		return nil
	})
	if err != nil {
		return e, err
	}
	return e, e.validate()
}

func (e event) validate() error {
	switch _, aboutContext := contextLoss[e.name]; {
	case aboutContext && e.tool == "":
		return nil
	case e.name != "" && !slices.Contains(toolEvents, e.name):
		return fmt.Errorf("%.40q is not an event that comes before a tool", e.name)
	case e.tool == "" || len(e.tool) > maxToolBytes:
		return errors.New("it names no tool")
	}
	return nil
}
