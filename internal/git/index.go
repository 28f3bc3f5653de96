package git

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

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

var noMonitor = []string{"core.fsmonitor=false"}

// Index reads the index.
func (r *Repo) Index(ctx context.Context) (Index, error) {
	if index, ok := readIndexFile(r.IndexFile); ok {
		return index, nil
	}
	return r.askForIndex(ctx)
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

// Stage sets entries of the user's index. A zero entry removes its path.
func (r *Repo) Stage(files []File) error {
	if _, err := r.runDetached(setEntries(files)); err != nil {
		return err
	}
	// Only timestamps are at stake here, and git's next command mends them.
	_, _ = r.runDetached(command("update-index", "-q", "--refresh"))
	return nil
}

// setEntries is the call that puts files in an index. A zero entry removes its path.
func setEntries(files []File) call {
	var buf bytes.Buffer
	for _, file := range files {
		if !file.Exists() {
			file.Entry = Entry{"0", artifact.ObjectID(plumbing.ZeroHash.String())}
		}
		fmt.Fprintf(&buf, "%s %s\t%s\x00", file.Mode, file.ID, string(file.Path))
	}
	return call{args: []string{"update-index", "-z", "--index-info"}, stdin: &buf}
}

// copyWithTime keeps the modification time, by which git tells which of an
// index's entries it may trust.
func copyWithTime(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.WriteFile(to, data, 0o600); err != nil {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}
