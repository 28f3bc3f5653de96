package git

import (
	"context"
	"slices"
	"strings"
)

// Config is git's effective configuration. Keys are in lower case.
type Config map[string]string

// Bool reads a key by git's rules for booleans.
func (c Config) Bool(key string, unset bool) bool {
	value, set := c[key]
	if !set {
		return unset
	}
	switch strings.ToLower(value) {
	case "", "false", "no", "off", "0":
		return false
	}
	return true
}

func (r *Repo) readConfig(ctx context.Context) error {
	// Not through prepare: its own settings would hide the user's.
	cmd := r.userCommand(ctx, "config", "--list", "-z")
	// Only "git config" obeys this variable, and would then hide what git uses.
	cmd.Env = slices.DeleteFunc(cmd.Env, func(pair string) bool { return strings.HasPrefix(pair, "GIT_CONFIG=") })
	out, err := capture(cmd, "config")
	if err != nil {
		return err
	}
	r.Config, r.configLists = Config{}, map[string][]string{}
	for _, item := range splitNUL(out) {
		key, value, hasValue := strings.Cut(item, "\n")
		if !hasValue {
			value = "true"
		}
		r.Config[key], r.configLists[key] = value, append(r.configLists[key], value)
	}
	return nil
}

// ConfigList returns every value of a key that may be given more than once.
func (r *Repo) ConfigList(key string) []string { return r.configLists[key] }

// SetConfig stores a value in the repository's own config.
func (r *Repo) SetConfig(key, value string) error {
	if _, err := r.runDetached(command("config", "--local", "--replace-all", "--", key, value)); err != nil {
		return err
	}
	r.Config[strings.ToLower(key)] = value
	return nil
}

// Pager returns the shell command that git would page through, or "".
func (r *Repo) Pager(ctx context.Context) string {
	out, err := r.run(ctx, command("var", "GIT_PAGER"))
	if pager := line(out); err == nil && pager != "cat" {
		return pager
	}
	return ""
}

// HooksDir returns the directory in which git looks for hooks.
func (r *Repo) HooksDir(ctx context.Context) (string, error) {
	out, err := capture(r.userCommand(ctx, "rev-parse", "--path-format=absolute", "--git-path", "hooks"), "rev-parse")
	return line(out), err
}

// Editor returns the shell command that git would edit with, or "" if it has
// none. chosen is false if that is only git's fallback.
func (r *Repo) Editor(ctx context.Context) (editor string, chosen bool) {
	out, err := r.run(ctx, command("var", "GIT_EDITOR"))
	if err != nil {
		return "", false
	}
	return line(out), r.Getenv("GIT_EDITOR")+r.Config["core.editor"]+r.Getenv("VISUAL")+r.Getenv("EDITOR") != ""
}
