package index

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git/object"
)

// The flag bits of git's cache_entry.
const (
	flagAssumeUnchanged = 1 << 15
	flagIntentToAdd     = 1 << 29
	flagSkipWorktree    = 1 << 30
)

// ParseListing reads the output of "git ls-files -z --stage --debug".
func ParseListing(out []byte) ([]Entry, error) {
	entries := make([]Entry, 0, bytes.Count(out, []byte{0}))
	for len(out) > 0 {
		staged, rest, _ := bytes.Cut(out, []byte{0})
		file, stage, err := ParseStaged(string(staged))
		if err != nil {
			return nil, err
		}
		debug := debugLines{rest: rest}
		entry := Entry{File: file, Unmerged: stage != "0"}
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

// ParseStaged reads "MODE ID STAGE\tPATH".
func ParseStaged(item string) (file object.File, stage string, err error) {
	mode, rest, _ := strings.Cut(item, " ")
	id, rest, _ := strings.Cut(rest, " ")
	stage, path, found := strings.Cut(rest, "\t")
	if !found {
		return object.File{}, "", fmt.Errorf("unexpected line from git ls-files: %q", item)
	}
	return object.File{Path: artifact.Path(path), Entry: object.Entry{Mode: artifact.Mode(mode), ID: artifact.ObjectID(id)}}, stage, nil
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
