package git

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Env returns the environment for programs that run on the repository's behalf.
func (r *Repo) Env() []string { return slices.Clone(r.env) }

// Getenv returns one variable of Env.
func (r *Repo) Getenv(name string) string {
	for _, pair := range slices.Backward(r.env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// Home returns the user's home directory, as Env names it.
func (r *Repo) Home() string { return cmp.Or(r.Getenv("HOME"), r.Getenv("USERPROFILE")) }

// ExpandHome reads a leading "~/" as git does in a path from its config.
func (r *Repo) ExpandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(r.Home(), rest)
	}
	return path
}

// makeEnvAbsolute makes git's location variables absolute. Hooks set them relative to a
// directory that later commands do not run in.
func (r *Repo) makeEnvAbsolute() {
	r.env = slices.Clone(r.env)
	if r.Root == "" || r.Getenv("GIT_DIR") != "" || r.Getenv("GIT_WORK_TREE") != "" || !r.foundFromRoot() {
		r.env = append(r.env, "GIT_DIR="+r.Dir)
		if r.Root != "" {
			r.env = append(r.env, "GIT_WORK_TREE="+r.Root)
		}
	}
	for name, path := range map[string]string{
		"GIT_INDEX_FILE": r.IndexFile, "GIT_COMMON_DIR": r.CommonDir, "GIT_OBJECT_DIRECTORY": r.objectDir,
	} {
		if r.Getenv(name) != "" {
			r.env = append(r.env, name+"="+path)
		}
	}
}

// foundFromRoot is false when core.worktree points away from the git directory.
func (r *Repo) foundFromRoot() bool {
	_, err := os.Lstat(filepath.Join(r.Root, ".git"))
	return err == nil
}

// locationVariables tell git where a repository is, as hooks set them.
var locationVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
	"GIT_IMPLICIT_WORK_TREE", "GIT_PREFIX", "GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_QUARANTINE_PATH",
}

// WithoutLocation returns env without those variables, so that git finds the repository from its working
// directory.
func WithoutLocation(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(locationVariables, name)
	})
}
