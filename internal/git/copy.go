package git

import (
	"context"
	"strings"

	"github.com/neutron/neutron/artifact"
)

// Copy is a second working tree with an index of its own, read and written
// under the repository's settings. Whatever is in its .git counts for nothing.
type Copy struct {
	*Repo
	origin string
}

// CopyAt returns the copy in dir.
func (r *Repo) CopyAt(dir, index string) Copy {
	view := r.WithWorkTree(dir)
	view.IndexFile, view.env = index, append(view.env, "GIT_INDEX_FILE="+index)
	view.settings = append(view.settings, "core.fsmonitor=false", "core.splitIndex=false", "core.untrackedCache=false",
		"index.sparse=false", "core.ignoreStat=false", "core.trustctime=true", "core.checkStat=default", "checkout.workers=0")
	return Copy{view, r.Root}
}

// Reset makes the tracked files those of a tree, and writes only what differs.
func (c Copy) Reset(ctx context.Context, tree artifact.ObjectID) error {
	_, err := c.run(ctx, command("read-tree", "--reset", "-u", "--no-recurse-submodules", string(tree)))
	return err
}

// Clean removes every untracked file, ignored or not, but those at or below spared.
func (c Copy) Clean(ctx context.Context, spared []artifact.Path) error {
	clean := command("clean", "-ffdxq")
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `)
	for _, path := range spared {
		clean.args = append(clean.args, "--exclude=/"+literal.Replace(string(path)))
	}
	_, err := c.run(ctx, clean)
	return err
}
