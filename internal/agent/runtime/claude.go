package runtime

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/neutron/neutron/internal/agent/gate"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/sys/jsonobj"
)

const (
	serverName = "neutron"
	// ownTools is how a permission names all of the server's tools.
	ownTools = "mcp__" + serverName
)

type hookGroup struct {
	Matcher string `json:"matcher"`
	Hooks   []hook `json:"hooks"`
}

type hook struct {
	Type      string `json:"type"`
	Command   string `json:"command"`
	Timeout   int    `json:"timeout"`
	OnFailure string `json:"onFailure,omitempty"`
}

// gateHook also blocks the tool if the binary is missing or times out. By default, Claude Code runs the tool
// after any exit status other than 2.
func gateHook(program string) hookGroup {
	return hookGroup{"*", []hook{{"command", safetext.ShellWord(program) + " gate || exit 2", 10, "block"}}}
}

// setHooks adds the gate to Claude Code's settings, or takes it out.
func setHooks(settings *object, program string, present bool) error {
	ours := gateHook(program)
	return settings.editObject("hooks", func(hooks *object) (err error) {
		for _, event := range gate.Events() {
			err = errors.Join(err, hooks.editList(string(event), func(groups []json.RawMessage) []json.RawMessage {
				return setItem(groups, ours, present, func(g hookGroup) bool { return g.Matcher == ours.Matcher && slices.Equal(g.Hooks, ours.Hooks) })
			}))
		}
		return err
	})
}

// addContext has Claude Code read a file, if one is named, at the start and again after each compaction. It
// adds what a SessionStart hook prints to the model's context.
func addContext(settings *object, file string) error {
	if file == "" {
		return nil
	}
	group := hookGroup{"*", []hook{{Type: "command", Command: "cat " + safetext.ShellWord(file), Timeout: 10}}}
	return settings.editObject("hooks", func(hooks *object) error {
		return hooks.editList("SessionStart", func(groups []json.RawMessage) []json.RawMessage { return append(groups, jsonobj.Encode(group)) })
	})
}

func setPermission(settings *object, present bool) error {
	return settings.editObject("permissions", func(permissions *object) error {
		return permissions.editList("allow", func(rules []json.RawMessage) []json.RawMessage {
			return setItem(rules, ownTools, present, func(rule string) bool { return rule == ownTools })
		})
	})
}

func setItem[T any](list []json.RawMessage, item T, present bool, is func(T) bool) []json.RawMessage {
	matches := func(raw json.RawMessage) bool {
		var value T
		return json.Unmarshal(raw, &value) == nil && is(value)
	}
	if !present {
		return slices.DeleteFunc(list, matches)
	} else if slices.ContainsFunc(list, matches) {
		return list
	}
	return append(list, jsonobj.Encode(item))
}

func setServer(config *object, program string, present bool) error {
	return config.editObject("mcpServers", func(servers *object) error {
		if !present {
			servers.set(serverName, nil)
			return nil
		}
		// Without alwaysLoad the tools load through ToolSearch, which the gate denies.
		servers.set(serverName, jsonobj.Encode(struct {
			Type       string   `json:"type"`
			Command    string   `json:"command"`
			Args       []string `json:"args"`
			AlwaysLoad bool     `json:"alwaysLoad"`
		}{"stdio", program, []string{"mcp"}, true}))
		return nil
	})
}

func wireClaude(command []string, program, dir, feedback string) ([]string, error) {
	settings, rest, err := takeSettings(command[1:])
	if err != nil {
		return nil, err
	}
	var servers object
	settings.set("disableAllHooks", jsonobj.Encode(false))
	if err := errors.Join(setHooks(&settings, program, true), addContext(&settings, feedback), setServer(&servers, program, true)); err != nil {
		return nil, badSettings(err)
	}
	settingsFile, serversFile := filepath.Join(dir, "settings.json"), filepath.Join(dir, "mcp.json")
	// The first two flags take any number of values, so --settings comes last to keep them from taking the
	// prompt.
	wiring := []string{command[0], "--mcp-config", serversFile, "--allowedTools", "Glob,Grep," + ownTools, "--settings", settingsFile}
	return append(wiring, rest...), errors.Join(os.WriteFile(settingsFile, settings.file(), 0o600), os.WriteFile(serversFile, servers.file(), 0o600))
}

// takeSettings removes the user's own --settings, which would replace the gate's.
func takeSettings(args []string) (settings object, rest []string, err error) {
	for i := 0; i < len(args); i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		switch {
		case args[i] == "--":
			return settings, append(rest, args[i:]...), nil
		case flag == "--bare":
			return nil, nil, fault.New(fault.InvalidInput, "claude --bare skips hooks, and the gate is one").Next("leave --bare out")
		case flag != "--settings":
			rest = append(rest, args[i])
			continue
		case !joined && i+1 < len(args):
			i++
			value = args[i]
		}
		data := []byte(value)
		if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
			data, err = os.ReadFile(value)
		}
		if err == nil {
			settings, err = parseObject(data)
		}
		if err != nil {
			return nil, nil, badSettings(err)
		}
	}
	return settings, rest, nil
}

func badSettings(cause error) error {
	return fault.New(fault.InvalidInput, "cannot add the gate to claude's --settings: %w", cause).Next("give a JSON object, or a file that holds one")
}
