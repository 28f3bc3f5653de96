package gate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/neutron/neutron/internal/agent/gate/lease"
	"github.com/neutron/neutron/internal/sys/jsonobj"
)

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
