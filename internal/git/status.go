package git

import (
	"context"
	"strings"

	"github.com/neutron/neutron/artifact"
)

// Monitored reports whether a file system monitor tells git what has changed.
func (r *Repo) Monitored() bool { return r.Config.Bool("core.fsmonitor", false) && !r.copied }

// Status returns the files that "git status" lists, tracked and not, and the
// nested repositories. With a monitor, its cost follows the changes.
func (r *Repo) Status(ctx context.Context) (changed, untracked, nested []artifact.Path, err error) {
	out, err := r.run(ctx, command("status", "--porcelain=v1", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all", "--ignored=no"))
	for _, item := range splitNUL(out) {
		if len(item) < 4 {
			continue
		}
		switch path, isDir := strings.CutSuffix(item[3:], "/"); {
		case isDir:
			nested = append(nested, artifact.Path(path))
		case item[0] == '?':
			untracked = append(untracked, artifact.Path(path))
		default:
			changed = append(changed, artifact.Path(path))
		}
	}
	return changed, untracked, nested, err
}
