package git

import (
	"bytes"
	"context"
	"strings"

	"github.com/neutron/neutron/artifact"
)

// UsesFSMonitor reports whether a file system monitor tells git what has changed.
func (r *Repo) UsesFSMonitor() bool { return r.Config.Bool("core.fsmonitor", false) && !r.copied }

// FSMonitorDirty returns the tracked files that the monitor does not know to be unchanged.
func (r *Repo) FSMonitorDirty(ctx context.Context) (map[artifact.Path]bool, error) {
	out, err := r.run(ctx, command("ls-files", "-z", "-f"))
	paths := map[artifact.Path]bool{}
	for item := range bytes.SplitSeq(out, []byte{0}) {
		if len(item) > 2 && (item[0] < 'a' || item[0] > 'z') {
			paths[artifact.Path(item[2:])] = true
		}
	}
	return paths, err
}

// untrackedByStatus is Untracked by the one command that uses git's cache of them.
func (r *Repo) untrackedByStatus(ctx context.Context) (files, nested []artifact.Path, err error) {
	out, err := r.run(ctx, command("status", "--porcelain=v1", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all"))
	var others []string
	for _, item := range splitNUL(out) {
		if path, untracked := strings.CutPrefix(item, "?? "); untracked {
			others = append(others, path)
		}
	}
	files, nested = splitOthers(others)
	return files, nested, err
}
