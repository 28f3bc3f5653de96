package git

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Setting is one value in one config file.
type Setting struct {
	File  string `json:"file"`
	Key   string `json:"key"` // with its section and name in lower case
	Value string `json:"value"`
}

// OwnSettings returns what this working tree's git directory configures, without the files
// that it includes. The repository's settings belong to the main working tree.
func (r *Repo) OwnSettings() (settings []Setting, err error) {
	files := []string{filepath.Join(r.Dir, "config.worktree")}
	if r.Dir == r.CommonDir {
		files = append(files, filepath.Join(r.Dir, "config"))
	}
	for _, file := range files {
		if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		out, err := r.runDetached(command("config", "--file", file, "--no-includes", "--list", "-z"))
		if err != nil {
			return nil, err
		}
		for _, item := range splitNUL(out) {
			key, value, _ := strings.Cut(item, "\n")
			settings = append(settings, Setting{file, key, value})
		}
	}
	return settings, nil
}

// Unset removes a setting from its file, and leaves the key's other values unless the setting
// has none. It is safe to repeat.
func (r *Repo) Unset(s Setting) error {
	args := []string{"--unset-all", "--", s.Key}
	if s.Value != "" {
		args = []string{"--fixed-value", "--unset-all", "--", s.Key, s.Value}
	}
	const notSet = 5
	if _, err := r.runDetached(command(append([]string{"config", "--file", s.File}, args...)...)); !exitedWith(err, notSet) {
		return err
	}
	return nil
}
