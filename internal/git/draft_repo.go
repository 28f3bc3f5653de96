package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
)

// Copy is a draft's working tree. It has its own index, and git reads and writes it with the config of the
// checkout's repository. The copy's own .git directory is ignored.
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

const copyOfKey = "neutron.draftof"

// DraftOf returns the checkout that this draft repository was copied from, or "" if it is not a draft.
func (r *Repo) DraftOf() string { return r.Config[copyOfKey] }

// inheritedConfig is what a draft's repository needs to see the files as the checkout's does. Remotes, hooks
// and signing are not inherited.
var inheritedConfig = []string{
	"core.autocrlf", "core.eol", "core.filemode", "core.symlinks", "core.ignorecase", "core.precomposeunicode",
	"core.excludesfile", "core.attributesfile", "core.sparsecheckout", "core.sparsecheckoutcone", "user.name", "user.email",
}

// InitDraftRepo creates a repository in the copy, for the programs that work there. It shares the checkout's
// objects through alternates, and starts with copies of the branches and tags. Its index is the copy's, with
// the indexed entries on top.
func (c Copy) InitDraftRepo(ctx context.Context, head artifact.ObjectID, indexed []File) error {
	refs, err := c.Refs(copiedRefs...)
	if err != nil {
		return err
	}
	branch := c.Branch()
	if refs[branch] != head {
		branch = ""
	}
	return c.initRepo(ctx, filepath.Join(c.Root, ".git"), refs, branch, head, indexed)
}

var copiedRefs = []RefName{"refs/heads", "refs/tags", "refs/remotes"}

// InitHookRepo creates a second repository for the copy, in dir, whose index holds the tree staged. It is on the
// branch, unless that is empty, and at head. It returns the variables that lead git there.
func (c Copy) InitHookRepo(ctx context.Context, dir string, branch RefName, head, staged artifact.ObjectID) ([]string, error) {
	refs, err := c.Refs(copiedRefs...)
	if err != nil {
		return nil, err
	}
	if branch != "" {
		refs[branch] = head
	}
	differing, err := c.Staged(ctx, staged)
	if err != nil {
		return nil, err
	}
	indexed := make([]File, len(differing))
	for i, delta := range differing {
		indexed[i] = File{Path: delta.Path, Entry: delta.Before}
	}
	if err := c.initRepo(ctx, dir, refs, branch, head, indexed); err != nil {
		return nil, err
	}
	// Git refreshes the index before it runs the hook, and plumbing such as diff-files relies on that.
	index := filepath.Join(dir, "index")
	_, err = c.run(ctx, command("update-index", "-q", "--refresh").onIndex(index))
	return []string{"GIT_DIR=" + dir, "GIT_WORK_TREE=" + c.Root, "GIT_INDEX_FILE=" + index}, err
}

func (c Copy) initRepo(ctx context.Context, dir string, refs map[RefName]artifact.ObjectID, branch RefName, head artifact.ObjectID, indexed []File) error {
	var packed strings.Builder
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		fmt.Fprintf(&packed, "%s %s\n", refs[name], name)
	}
	files := map[string]string{"HEAD": string(head) + "\n", "packed-refs": packed.String(), "config": c.draftConfig()}
	if branch != "" {
		files["HEAD"] = "ref: " + string(branch) + "\n"
	}
	for name, from := range map[string]string{"info/exclude": c.CommonDir, "info/attributes": c.CommonDir, "shallow": c.CommonDir, "info/sparse-checkout": c.Dir} {
		if data, err := os.ReadFile(filepath.Join(from, name)); err == nil {
			files[name] = string(data)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	err := os.RemoveAll(dir)
	for name, content := range files {
		file := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, []byte(content), 0o666))
	}
	err = errors.Join(err, os.Mkdir(filepath.Join(dir, "refs"), 0o777), c.writeAlternates(dir), copyWithTime(c.IndexFile, filepath.Join(dir, "index")))
	if err != nil || len(indexed) == 0 {
		return err
	}
	_, err = c.run(ctx, setEntries(indexed).onIndex(filepath.Join(dir, "index")))
	return err
}

// WriteAlternates points the draft's repository at the current location of the checkout's objects.
func (c Copy) WriteAlternates() error { return c.writeAlternates(filepath.Join(c.Root, ".git")) }

func (c Copy) writeAlternates(dir string) error {
	info := filepath.Join(dir, "objects", "info")
	return errors.Join(os.MkdirAll(info, 0o777), os.WriteFile(filepath.Join(info, "alternates"), []byte(quoteValue(c.objectDir)+"\n"), 0o666))
}

// OpenDraftRepo opens the repository that InitDraftRepo made, and never one in a parent directory. Git may
// not fetch there, whatever the draft's config says.
func (c Copy) OpenDraftRepo(ctx context.Context) (*Repo, error) {
	return OpenWithEnv(ctx, c.Root, append(WithoutLocation(c.env), "GIT_DIR="+filepath.Join(c.Root, ".git"), "GIT_WORK_TREE="+c.Root, "GIT_ALLOW_PROTOCOL=none"))
}

func (c Copy) draftConfig() string {
	settings := Config{
		"core.repositoryformatversion": "0", "core.bare": "false", "core.logallrefupdates": "true",
		"commit.gpgsign": "false", "tag.gpgsign": "false", // there is no ssh-agent in a run
		"gc.auto": "0", "maintenance.auto": "false", copyOfKey: c.origin,
	}
	for key, value := range c.Config {
		if slices.Contains(inheritedConfig, key) || strings.HasPrefix(key, "filter.") || strings.HasPrefix(key, "alias.") {
			settings[key] = value
		}
	}
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		last := strings.LastIndexByte(key, '.')
		section, subsection, nested := strings.Cut(key[:last], ".")
		if nested {
			section += " " + quoteValue(subsection)
		}
		fmt.Fprintf(&text, "[%s]\n\t%s = %s\n", section, key[last+1:], quoteValue(settings[key]))
	}
	return text.String()
}

// quoteValue quotes as both git's config and its list of alternates do.
func quoteValue(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value) + `"`
}
