package artifact

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/record"
)

// Mode is a Git file mode.
type Mode string

// The modes that a change can declare. Only an artifact that describes
// existing commits may hold a Submodule.
const (
	Regular    Mode = "100644"
	Executable Mode = "100755"
	Symlink    Mode = "120000"
	Submodule  Mode = "160000"
)

// Content is one side of a change, in the form that a commit would hold. The
// zero value means that there is no file.
type Content struct {
	Mode   Mode     `json:"mode"`
	Size   int64    `json:"size"`
	Digest Digest   `json:"digest"`
	Object ObjectID `json:"object"`
}

// Exists reports whether there is a file on this side.
func (c Content) Exists() bool { return c.Mode != "" }

// String returns the content as a manifest encodes it.
func (c Content) String() string {
	if !c.Exists() {
		return "-"
	}
	return fmt.Sprintf("%s:%d:%s:%s", c.Mode, c.Size, c.Digest, c.Object)
}

// ParseContent is the inverse of Content.String.
func ParseContent(s string) (Content, error) {
	if s == "-" {
		return Content{}, nil
	}
	parts := record.Parts(s, ":", 4)
	mode, modeErr := record.OneOf(Regular, Executable, Symlink, Submodule)(parts[0])
	size, sizeErr := record.Number(parts[1])
	digest, digestErr := record.Digest[Digest](parts[2])
	object, objectErr := record.Hex[ObjectID](parts[3])
	return Content{mode, size, digest, object}, cmp.Or(modeErr, sizeErr, digestErr, objectErr)
}

// Change is what happens to one path. A rename is a deletion and an addition.
type Change struct {
	Path   Path    `json:"path"`
	Before Content `json:"before,omitzero"`
	After  Content `json:"after,omitzero"`
}

func (c Change) encode() string {
	return c.Before.String() + " " + c.After.String() + " " + string(c.Path)
}

func parseChange(s string) (Change, error) {
	parts := strings.SplitN(s, " ", 3)
	if len(parts) != 3 {
		return Change{}, errors.New("want before, after and path")
	}
	before, beforeErr := ParseContent(parts[0])
	after, afterErr := ParseContent(parts[1])
	return Change{Path(parts[2]), before, after}, errors.Join(beforeErr, afterErr)
}

// The limits of one artifact.
const (
	MaxFileBytes  = 512 << 20 // one file, before or after
	MaxTotalBytes = 2 << 30   // all files after the change
	MaxChanges    = 100_000
)

// Changes is what happens to several paths, in byte order of those paths.
type Changes []Change

// Paths returns the paths, in order.
func (changes Changes) Paths() []Path {
	paths := make([]Path, len(changes))
	for i, change := range changes {
		paths[i] = change.Path
	}
	return paths
}

// Change returns what happens to path, if anything.
func (changes Changes) Change(path Path) (Change, bool) {
	i, found := slices.BinarySearchFunc(changes, path, func(c Change, p Path) int { return cmp.Compare(c.Path, p) })
	if !found {
		return Change{}, false
	}
	return changes[i], true
}

// Inverse returns the changes that revert these.
func (changes Changes) Inverse() Changes {
	inverse := make(Changes, len(changes))
	for i, change := range changes {
		inverse[i] = Change{Path: change.Path, Before: change.After, After: change.Before}
	}
	return inverse
}

// Validate checks the rules that hold whatever tree the changes are applied to:
// safe paths, no collisions, no submodule, and the limits.
func (changes Changes) Validate() error {
	for _, change := range changes {
		if change.Before.Mode == Submodule || change.After.Mode == Submodule {
			return fault.New(fault.ContainmentFailed, "%s is a submodule, which apply cannot move", change.Path).
				Next("leave the submodule out of the change")
		}
	}
	return changes.validate()
}

func (changes Changes) validate() error {
	if len(changes) == 0 {
		return fault.New(fault.InvalidInput, "the change changes nothing").
			Next("check that it is not in the working tree already")
	}
	if err := changes.CheckLimits(); err != nil {
		return err
	}
	for i, change := range changes {
		if _, err := ParsePath(string(change.Path)); err != nil {
			return err
		}
		_, name := change.Path.Split()
		switch {
		case i > 0 && changes[i-1].Path >= change.Path:
			return refuse("path %s is declared twice or out of order", change.Path)
		case change.Before == change.After:
			return refuse("path %s is declared but does not change", change.Path)
		case change.After.Mode == Symlink && (change.After.Size == 0 || change.After.Size > maxPathBytes):
			return refuse("the symlink %s has an empty or overlong target", change.Path)
		case change.After.Mode == Symlink && isGitmodules(name):
			return refuse("%s cannot be a symlink, because Git refuses that", change.Path)
		}
	}
	return changes.validateResults()
}

// CheckLimits is the part of Validate that checks only counts and sizes.
func (changes Changes) CheckLimits() error {
	const hint = "split the change, or keep large files in Git LFS"
	if len(changes) > MaxChanges {
		return fault.New(fault.LimitExceeded, "the change has %d paths; the limit is %d", len(changes), MaxChanges).Next(hint)
	}
	var total int64
	for _, change := range changes {
		if max(change.Before.Size, change.After.Size) > MaxFileBytes {
			return fault.New(fault.LimitExceeded, "%s is over the limit of 512 MiB a file", change.Path).Next(hint)
		}
		total += change.After.Size
	}
	if total > MaxTotalBytes {
		return fault.New(fault.LimitExceeded, "the change is over the limit of 2 GiB a proposal").Next(hint)
	}
	return nil
}

// validateResults refuses files that could not all exist on every file system.
func (changes Changes) validateResults() error {
	files := slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return !c.After.Exists() }).Paths()
	folded := make(map[string]Path, len(files))
	for _, path := range files {
		key := path.Folded()
		if other, exists := folded[key]; exists {
			return refuse("%s and %s differ only in case or Unicode form", other, path)
		}
		folded[key] = path
	}
	for _, path := range files {
		for parent := range path.Parents() {
			if file, exists := folded[parent.Folded()]; exists {
				return refuse("%s lies below %s, which the change makes a file or symlink", path, file)
			}
		}
	}
	return nil
}

func refuse(format string, args ...any) error {
	return fault.New(fault.ContainmentFailed, format, args...).Next("correct the change and propose it again")
}
