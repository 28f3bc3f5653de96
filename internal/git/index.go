package git

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git/index"
	"github.com/neutron/neutron/internal/git/object"
)

var noMonitor = []string{"core.fsmonitor=false"}

// Index reads the index.
func (r *Repo) Index(ctx context.Context) (index.Index, error) {
	if read, ok := index.ReadFile(r.IndexFile); ok {
		return read, nil
	}
	return r.askForIndex(ctx)
}

func (r *Repo) askForIndex(ctx context.Context) (listed index.Index, err error) {
	if info, err := os.Stat(r.IndexFile); err == nil {
		listed.Written = info.ModTime()
	}
	// --debug is the only way to get at the timestamps in every index format.
	out, err := r.run(ctx, call{args: []string{"ls-files", "-z", "--stage", "--debug"}, config: noMonitor})
	if err == nil {
		listed.Entries, err = index.ParseListing(out)
	}
	return listed, err
}

// Staged returns how the index differs from a commit's tree.
func (r *Repo) Staged(ctx context.Context, tree artifact.ObjectID) ([]Delta, error) {
	if tree == "" {
		tree = object.EmptyTree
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
	return Entry{Mode: artifact.Mode(mode), ID: artifact.ObjectID(id)}
}

// Stage sets entries of the user's index. A zero entry removes its path.
func (r *Repo) Stage(files []File) error {
	if _, err := r.runDetached(setEntries(files)); err != nil {
		return err
	}
	// A failed refresh only leaves the timestamps out of date, and git's next command updates them.
	_, _ = r.runDetached(command("update-index", "-q", "--refresh"))
	return nil
}

// setEntries is the call that puts files in an index. A zero entry removes its path.
func setEntries(files []File) call {
	var buf bytes.Buffer
	for _, file := range files {
		if !file.Exists() {
			file.Entry = Entry{Mode: "0", ID: object.ZeroID}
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
