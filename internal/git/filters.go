package git

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/neutron/neutron/artifact"
)

var emptyTree = idOf(plumbing.TreeObject, nil)

// scratchConfig keeps a scratch index plain, and lets it hold any file there is.
var scratchConfig = []string{
	"core.fsmonitor=false", "core.splitIndex=false", "core.untrackedCache=false", "core.ignoreStat=false",
	"core.sparseCheckout=false", "index.sparse=false", "core.safecrlf=false",
	"core.protectNTFS=false", "core.protectHFS=false",
}

// Filters runs git's conversions between the form that a commit holds and the
// form on disk. It works through scratch indexes, because only "git add" and
// "git checkout" apply every rule, and the user's index must stay as it is.
type Filters struct{ repo *Repo }

// Filters returns the conversions of the repository's working tree.
func (r *Repo) Filters() Filters { return Filters{r} }

// anchoredFilters returns config that starts each filter driver in this working
// tree, wherever git runs. A driver may be a script in the project, which
// another directory would lack, or hold in a version that nobody approved.
func (r *Repo) anchoredFilters() []string {
	var settings []string
	for key, command := range r.Config {
		if !strings.HasPrefix(key, "filter.") || command == "" {
			continue
		}
		enter := "cd '" + strings.ReplaceAll(filepath.ToSlash(r.Root), "'", `'\''`) + "' || exit; "
		switch filepath.Ext(key) {
		case ".clean", ".smudge": // git expands %f in these
			settings = append(settings, key+"="+strings.ReplaceAll(enter, "%", "%%")+command)
		case ".process":
			settings = append(settings, key+"="+enter+command)
		}
	}
	return settings
}

type scratchRun func(stdin io.Reader, args ...string) ([]byte, error)

func (f Filters) withIndex(ctx context.Context, files []File, use func(scratchRun) error) error {
	dir, err := os.MkdirTemp("", "neutron-index-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	env := []string{"GIT_INDEX_FILE=" + filepath.Join(dir, "index")}
	run := func(stdin io.Reader, args ...string) ([]byte, error) {
		return f.repo.run(ctx, call{args: args, config: scratchConfig, env: env, stdin: stdin})
	}
	if err := f.addSparseRules(ctx, run); err != nil {
		return err
	}
	files = slices.DeleteFunc(slices.Clone(files), func(f File) bool { return !f.Exists() })
	if len(files) > 0 {
		if _, err := run(indexInfo(files), "update-index", "-z", "--index-info"); err != nil {
			return err
		}
	}
	return use(run)
}

// addSparseRules puts the rules that are not on disk into a scratch index,
// flagged as they are in the real one.
func (f Filters) addSparseRules(ctx context.Context, run scratchRun) error {
	rules, err := f.repo.SparseRules(ctx)
	if len(rules) == 0 {
		return err
	}
	if _, err := run(indexInfo(rules), "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	_, err = run(joinNUL(pathsOf(rules)), "update-index", "--skip-worktree", "-z", "--stdin")
	return err
}

func pathsOf(files []File) []artifact.Path {
	paths := make([]artifact.Path, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	return paths
}

// indexInfo is the input of "update-index --index-info"; mode 0 removes a path.
func indexInfo(files []File) io.Reader {
	var buf bytes.Buffer
	for _, file := range files {
		if !file.Exists() {
			file.Entry = Entry{"0", artifact.ObjectID(plumbing.ZeroHash.String())}
		}
		fmt.Fprintf(&buf, "%s %s\t%s\x00", file.Mode, file.ID, string(file.Path))
	}
	return &buf
}

// Hash returns what "git add" would put in the index for each file on disk,
// given the entry that it has there now. It stores no object.
func (f Filters) Hash(ctx context.Context, files []File) (map[artifact.Path]Entry, error) {
	return f.add(ctx, files, "--info-only")
}

// Store is Hash that also stores the blobs.
func (f Filters) Store(ctx context.Context, files []File) (map[artifact.Path]Entry, error) {
	return f.add(ctx, files, "--add")
}

func (f Filters) add(ctx context.Context, files []File, how string) (map[artifact.Path]Entry, error) {
	entries := make(map[artifact.Path]Entry, len(files))
	if len(files) == 0 {
		return entries, nil
	}
	for _, file := range files {
		entries[file.Path] = Entry{}
	}
	return entries, f.withIndex(ctx, files, func(run scratchRun) error {
		if _, err := run(joinNUL(pathsOf(files)), "update-index", how, "--add", "--remove", "--replace", "-z", "--stdin"); err != nil {
			return err
		}
		out, err := run(nil, "ls-files", "-z", "--stage")
		if err != nil {
			return err
		}
		for _, item := range splitNUL(out) {
			file, _, err := parseStaged(item)
			if err != nil {
				return err
			}
			if _, asked := entries[file.Path]; asked {
				entries[file.Path] = file.Entry
			}
		}
		return nil
	})
}

// Clean stores content as "git add" would if it were on disk at path.
func (f Filters) Clean(ctx context.Context, path artifact.Path, content io.Reader) (id artifact.ObjectID, err error) {
	err = f.withIndex(ctx, nil, func(run scratchRun) error {
		out, err := run(content, "hash-object", "-w", "--stdin", "--path="+string(path))
		id = artifact.ObjectID(line(out))
		return err
	})
	return id, err
}

// RoundTrip stores what "git add" would make of a file after "git checkout"
// has written it.
func (f Filters) RoundTrip(ctx context.Context, file File) (artifact.ObjectID, error) {
	dir, err := os.MkdirTemp("", "neutron-checkout-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if err := f.Checkout(ctx, []File{file}, dir); err != nil {
		return "", err
	}
	written, err := os.Open(filepath.Join(dir, string(file.Path)))
	if err != nil {
		return "", err
	}
	defer written.Close()
	return f.Clean(ctx, file.Path, written)
}

// Checkout writes files below dir as "git checkout" would write them.
func (f Filters) Checkout(ctx context.Context, files []File, dir string) error {
	return f.withIndex(ctx, files, func(run scratchRun) error {
		_, err := run(nil, "checkout-index", "--all", "--force", "--prefix="+filepath.ToSlash(dir)+"/")
		return err
	})
}

// Conversion says how a path's two forms can differ.
type Conversion struct {
	Filter   string // the name of its filter driver, if it has one
	Rewrites bool   // a filter, $Id$ or an encoding changes more than line ends
	LineEnds bool
	Forced   bool // line ends are converted even in a file that was committed with CRLF
}

// Conversions returns the paths whose two forms can differ.
func (f Filters) Conversions(ctx context.Context, paths []artifact.Path) (map[artifact.Path]Conversion, error) {
	found := map[artifact.Path]Conversion{}
	if len(paths) == 0 {
		return found, nil
	}
	autoCRLF := f.repo.Config.Bool("core.autocrlf", false)
	return found, f.withIndex(ctx, nil, func(run scratchRun) error {
		out, err := run(joinNUL(paths), "check-attr", "-z", "--stdin", "text", "eol", "crlf", "filter", "ident", "working-tree-encoding")
		var text string // of the current path, whose first attribute it is
		for items := splitNUL(out); len(items) >= 3; items = items[3:] {
			path, name, value := artifact.Path(items[0]), items[1], items[2]
			conversion := found[path]
			switch set := value != "unspecified" && value != "unset"; {
			case name == "text":
				conversion.LineEnds = set || autoCRLF && value != "unset"
				conversion.Forced, text = value == "set", value
			case !set:
			case name == "eol" || name == "crlf":
				conversion.LineEnds = text != "unset"
				conversion.Forced = conversion.Forced || text == "unspecified"
			case name == "filter":
				conversion.Filter, conversion.Rewrites = strings.Clone(value), true
			default:
				conversion.Rewrites = true
			}
			if conversion != (Conversion{}) {
				found[path] = conversion
			}
		}
		return err
	})
}
