package git

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git/index"
)

// scratchConfig turns off the index extensions, and the checks that would refuse some files.
var scratchConfig = []string{
	"core.fsmonitor=false", "core.splitIndex=false", "core.untrackedCache=false", "core.ignoreStat=false",
	"core.sparseCheckout=false", "index.sparse=false", "core.safecrlf=false",
	"core.protectNTFS=false", "core.protectHFS=false",
}

// scratchRun runs git on a scratch index.
type scratchRun func(stdin io.Reader, args ...string) ([]byte, error)

func (run scratchRun) set(files []File) error {
	c := setEntries(files)
	_, err := run(c.stdin, c.args...)
	return err
}

// withIndex makes an index of just the given files, for as long as use runs.
func (r *Repo) withIndex(ctx context.Context, files []File, use func(scratchRun) error) error {
	dir, err := os.MkdirTemp("", "neutron-index-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var run scratchRun = func(stdin io.Reader, args ...string) ([]byte, error) {
		return r.run(ctx, call{args: args, stdin: stdin}.onIndex(filepath.Join(dir, "index"), scratchConfig...))
	}
	if err := r.addSparseRules(ctx, run); err != nil {
		return err
	}
	files = slices.DeleteFunc(slices.Clone(files), func(f File) bool { return !f.Exists() })
	if len(files) > 0 {
		if err := run.set(files); err != nil {
			return err
		}
	}
	return use(run)
}

// addSparseRules puts the rules that are not on disk into a scratch index,
// flagged as they are in the real one.
func (r *Repo) addSparseRules(ctx context.Context, run scratchRun) error {
	rules, err := r.SparseRules(ctx)
	if len(rules) == 0 {
		return err
	}
	if err := run.set(rules); err != nil {
		return err
	}
	_, err = run(joinNUL(pathsOf(rules)), "update-index", "--skip-worktree", "-z", "--stdin")
	return err
}

// SparseRules returns the .gitattributes and .gitignore files that a sparse checkout leaves out. Git reads
// those from the index.
func (r *Repo) SparseRules(ctx context.Context) ([]File, error) {
	if !r.Config.Bool("core.sparsecheckout", false) {
		return nil, nil
	}
	out, err := r.run(ctx, call{
		args:   []string{"ls-files", "-z", "-t", "--stage", "--", ":(glob)**/.gitattributes", ":(glob)**/.gitignore"},
		config: noMonitor, env: []string{"GIT_LITERAL_PATHSPECS=0"},
	})
	if err != nil {
		return nil, err
	}
	var rules []File
	for _, item := range splitNUL(out) {
		if staged, skipped := strings.CutPrefix(item, "S "); skipped {
			file, _, err := index.ParseStaged(staged)
			if err != nil {
				return nil, err
			}
			rules = append(rules, file)
		}
	}
	return rules, nil
}

func pathsOf(files []File) []artifact.Path {
	paths := make([]artifact.Path, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	return paths
}
