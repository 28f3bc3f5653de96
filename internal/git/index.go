package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
)

// Index is the list of tracked files.
type Index struct {
	Entries []IndexEntry      // in byte order of their paths
	Written time.Time         // zero if there is no index
	Tree    artifact.ObjectID // that the entries make, if git has noted it
}

// Stamp is a file's time, in nanoseconds since 1970.
type Stamp int64

// StampOf joins the two parts of a time.
func StampOf(seconds, nanoseconds int64) Stamp { return Stamp(seconds*1e9 + nanoseconds) }

// Seconds is the part that git compares.
func (s Stamp) Seconds() int64 { return int64(s) / 1e9 }

// IndexEntry is a tracked file, with what git saw when it last hashed it.
type IndexEntry struct {
	File
	Changed, Modified Stamp
	Size              uint32 // truncated, as git keeps it
	Unmerged          bool
	AssumeUnchanged   bool
	SkipWorktree      bool
	IntentToAdd       bool
}

// The flag bits of git's cache_entry.
const (
	flagAssumeUnchanged = 1 << 15
	flagIntentToAdd     = 1 << 29
	flagSkipWorktree    = 1 << 30
)

var noMonitor = []string{"core.fsmonitor=false"}

// Index reads the index.
func (r *Repo) Index(ctx context.Context) (Index, error) {
	if index, ok := readIndexFile(r.IndexFile); ok {
		return index, nil
	}
	return r.askForIndex(ctx)
}

func (r *Repo) askForIndex(ctx context.Context) (index Index, err error) {
	if info, err := os.Stat(r.IndexFile); err == nil {
		index.Written = info.ModTime()
	}
	// --debug is the only way to get at the timestamps in every index format.
	out, err := r.run(ctx, call{args: []string{"ls-files", "-z", "--stage", "--debug"}, config: noMonitor})
	if err == nil {
		index.Entries, err = parseIndex(out)
	}
	return index, err
}

func parseIndex(out []byte) ([]IndexEntry, error) {
	entries := make([]IndexEntry, 0, bytes.Count(out, []byte{0}))
	for len(out) > 0 {
		staged, rest, _ := bytes.Cut(out, []byte{0})
		file, stage, err := parseStaged(string(staged))
		if err != nil {
			return nil, err
		}
		debug := debugLines{rest: rest}
		entry := IndexEntry{File: file, Unmerged: stage != "0"}
		entry.Changed = StampOf(debug.number("  ctime: ", ':', 10), debug.number("", '\n', 10))
		entry.Modified = StampOf(debug.number("  mtime: ", ':', 10), debug.number("", '\n', 10))
		debug.field("  dev: ", '\n')
		debug.field("  uid: ", '\n')
		entry.Size = uint32(debug.number("  size: ", '\t', 10))
		flags := debug.number("flags: ", '\n', 16)
		if debug.failed {
			return nil, errors.New("this git prints 'ls-files --debug' in a form that neutron does not know")
		}
		entry.AssumeUnchanged = flags&flagAssumeUnchanged != 0
		entry.IntentToAdd = flags&flagIntentToAdd != 0
		entry.SkipWorktree = flags&flagSkipWorktree != 0
		entries, out = append(entries, entry), debug.rest
	}
	return entries, nil
}

// parseStaged reads "MODE ID STAGE\tPATH".
func parseStaged(item string) (file File, stage string, err error) {
	mode, rest, _ := strings.Cut(item, " ")
	id, rest, _ := strings.Cut(rest, " ")
	stage, path, found := strings.Cut(rest, "\t")
	if !found {
		return File{}, "", fmt.Errorf("unexpected line from git ls-files: %q", item)
	}
	return File{artifact.Path(path), Entry{artifact.Mode(mode), artifact.ObjectID(id)}}, stage, nil
}

type debugLines struct {
	rest   []byte
	failed bool
}

func (d *debugLines) field(label string, end byte) []byte {
	rest, labelled := bytes.CutPrefix(d.rest, []byte(label))
	value, rest, ended := bytes.Cut(rest, []byte{end})
	d.rest, d.failed = rest, d.failed || !labelled || !ended
	return value
}

func (d *debugLines) number(label string, end byte, base int) int64 {
	n, err := strconv.ParseInt(string(d.field(label, end)), base, 64)
	d.failed = d.failed || err != nil
	return n
}

// Untracked returns the files that are neither tracked nor ignored, and apart
// from them the nested repositories, whose files are not this repository's.
func (r *Repo) Untracked(ctx context.Context) (files, nested []artifact.Path, err error) {
	if r.Monitored() {
		return r.untrackedByStatus(ctx)
	}
	return r.others(ctx, "--exclude-standard")
}

// UntrackedAndIgnored returns the files of Untracked with no ignore rule applied.
func (r *Repo) UntrackedAndIgnored(ctx context.Context) ([]artifact.Path, error) {
	files, _, err := r.others(ctx)
	return files, err
}

func (r *Repo) others(ctx context.Context, options ...string) (files, nested []artifact.Path, err error) {
	out, err := r.run(ctx, call{args: append([]string{"ls-files", "-z", "--others"}, options...), config: noMonitor})
	files, nested = splitOthers(splitNUL(out))
	return files, nested, err
}

func splitOthers(paths []string) (files, nested []artifact.Path) {
	for _, path := range paths {
		if dir, isDir := strings.CutSuffix(path, "/"); isDir {
			nested = append(nested, artifact.Path(dir))
		} else {
			files = append(files, artifact.Path(path))
		}
	}
	return files, nested
}

// Ignored returns those of paths that an ignore rule matches, tracked or not.
// Unlike check-ignore, it judges each as a file, whatever is on disk there now.
func (r *Repo) Ignored(ctx context.Context, paths []artifact.Path) ([]artifact.Path, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	files := make([]File, len(paths))
	for i, path := range paths {
		files[i] = File{path, Entry{artifact.Regular, BlobID(nil)}}
	}
	var ignored []artifact.Path
	err := r.Filters().withIndex(ctx, files, func(run scratchRun) error {
		out, err := run(nil, "ls-files", "-z", "-t", "--cached", "--ignored", "--exclude-standard")
		for _, item := range splitNUL(out) {
			if path, ours := strings.CutPrefix(item, "H "); ours { // not one of the sparse rules
				ignored = append(ignored, artifact.Path(path))
			}
		}
		return err
	})
	return ignored, err
}

// SparseRules returns the attributes and ignore files that a sparse checkout
// keeps off the disk. Git reads those from the index.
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
			file, _, err := parseStaged(staged)
			if err != nil {
				return nil, err
			}
			rules = append(rules, file)
		}
	}
	return rules, nil
}

// Staged returns how the index differs from a commit's tree.
func (r *Repo) Staged(ctx context.Context, tree artifact.ObjectID) ([]Delta, error) {
	if tree == "" {
		tree = emptyTree
	}
	out, err := r.run(ctx, call{
		args:   []string{"diff-index", "-z", "--cached", "--raw", "--no-abbrev", "--no-renames", "--ita-invisible-in-index", "--ignore-submodules=none", string(tree), "--"},
		config: noMonitor,
	})
	if err != nil {
		return nil, err
	}
	var deltas []Delta
	for items := splitNUL(out); len(items) >= 2; items = items[2:] {
		fields := strings.Fields(strings.TrimPrefix(items[0], ":"))
		if len(fields) != 5 {
			return nil, fmt.Errorf("unexpected line from git diff-index: %q", items[0])
		}
		deltas = append(deltas, Delta{artifact.Path(items[1]), rawEntry(fields[0], fields[2]), rawEntry(fields[1], fields[3])})
	}
	return deltas, nil
}

func rawEntry(mode, id string) Entry {
	if mode == "000000" {
		return Entry{}
	}
	return Entry{artifact.Mode(mode), artifact.ObjectID(id)}
}
