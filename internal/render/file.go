package render

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/lfs"
	"github.com/neutron/neutron/refs"
)

// maxDiffBytes bounds the files that are compared unless the reviewer asks.
const maxDiffBytes = 8 << 20

// file is one entry of the diff: a change, or two that make an exact rename.
type file struct {
	artifact.Change
	from artifact.Path // differs from Path in a rename
}

// body is what there is to read in a file's change.
type body struct {
	lines  []line
	hidden string // why there are no lines
	notice string
}

// filesOf pairs each deletion with an addition of the very same content. A
// symlink is never paired: its target means something else from another place.
func filesOf(changes []artifact.Change) []file {
	gone := map[artifact.Content][]artifact.Path{}
	for _, change := range changes {
		if !change.After.Exists() && change.Before.Size > 0 && change.Before.Mode != artifact.Symlink {
			gone[change.Before] = append(gone[change.Before], change.Path)
		}
	}
	renamedFrom, renamed := map[artifact.Path]artifact.Path{}, map[artifact.Path]bool{}
	for _, change := range changes {
		if sources := gone[change.After]; !change.Before.Exists() && len(sources) > 0 {
			renamedFrom[change.Path], renamed[sources[0]], gone[change.After] = sources[0], true, sources[1:]
		}
	}
	var files []file
	for _, change := range changes {
		if from, isRename := renamedFrom[change.Path]; isRename {
			files = append(files, file{artifact.Change{Path: change.Path, Before: change.After, After: change.After}, from})
		} else if !renamed[change.Path] {
			files = append(files, file{change, change.Path})
		}
	}
	return files
}

func (f file) read(store *refs.Store, allText bool) (body, error) {
	// A file that turns into a symlink, or back, means something else though
	// its bytes are the same.
	retyped := (f.Before.Mode == artifact.Symlink) != (f.After.Mode == artifact.Symlink)
	if f.Before.Digest == f.After.Digest && !retyped {
		return body{}, nil
	}
	var b body
	old := f.Before
	if max(f.Before.Size, f.After.Size) > maxDiffBytes && !allText {
		if f.After.Size > maxDiffBytes || f.After.Size == 0 {
			return body{hidden: "Large"}, nil
		}
		// The size of what it replaces is no reason to hide the new content.
		old, b.notice = artifact.Content{}, fmt.Sprintf("This replaces a large file of %d bytes.", f.Before.Size)
	}
	var sides [2]bytes.Buffer
	for i, content := range []artifact.Content{old, f.After} {
		if content.Mode == artifact.Submodule {
			fmt.Fprintf(&sides[i], "Subproject commit %s\n", content.Object)
		} else if err := store.CopyContent(&sides[i], content); err != nil {
			return body{}, fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	before, after := sides[0].Bytes(), sides[1].Bytes()
	if !allText && (isBinary(after) || len(after) == 0 && isBinary(before)) {
		return body{hidden: "Binary"}, nil
	}
	switch {
	case !allText && isBinary(before):
		b.lines, b.notice = compare("", string(after)), fmt.Sprintf("This replaces a binary file of %d bytes.", len(before))
	case retyped:
		b.lines = append(compare(string(before), ""), compare("", string(after))...)
	default:
		b.lines = compare(string(before), string(after))
	}
	if pointer, ok := lfs.Parse(after); ok {
		b.notice = fmt.Sprintf("This is a Git LFS pointer. It binds %s bytes by their hash; they are not shown.", pointer.Size)
	}
	return b, nil
}

// isBinary is stricter than git's test, under which one NUL in a comment hides
// a whole script from review.
func isBinary(data []byte) bool {
	if bytes.IndexByte(data, 0) < 0 {
		return false
	}
	odd := 0
	for rest := data; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		if r == utf8.RuneError || r < ' ' && r != '\n' && r != '\t' && r != '\r' {
			odd++
		}
		rest = rest[size:]
	}
	return odd*10 > len(data)
}

func (b body) count(mark byte) int {
	n := 0
	for _, l := range b.lines {
		if l.mark == mark {
			n++
		}
	}
	return n
}
