package artifact

import (
	"errors"
	"fmt"
	"strings"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/record"
)

// The limits of one artifact.
const (
	MaxFileBytes  = 512 << 20 // one file, before or after
	MaxTotalBytes = 2 << 30   // all files after the change
	MaxChanges    = 100_000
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

// String returns the content as a manifest spells it.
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
	parts := strings.Split(s, ":")
	if len(parts) != 4 {
		return Content{}, fmt.Errorf("%q is not mode:size:digest:object", s)
	}
	mode, modeErr := record.OneOf(Regular, Executable, Symlink, Submodule)(parts[0])
	size, sizeErr := record.Number(parts[1])
	digest, digestErr := record.Digest[Digest](parts[2])
	object, objectErr := record.Hex[ObjectID](parts[3])
	return Content{mode, size, digest, object}, errors.Join(modeErr, sizeErr, digestErr, objectErr)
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

func validateChanges(changes []Change) error {
	if len(changes) == 0 {
		return fault.New(fault.InvalidInput, "the change changes nothing").
			Next("check that it is not in the working tree already")
	}
	if err := validateLimits(changes); err != nil {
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
	return validateResults(changes)
}

func validateLimits(changes []Change) error {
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
func validateResults(changes []Change) error {
	results := make(map[string]Path, len(changes))
	for _, change := range changes {
		if !change.After.Exists() {
			continue
		}
		key := change.Path.Folded()
		if other, taken := results[key]; taken {
			return refuse("%s and %s differ only in case or Unicode form", other, change.Path)
		}
		results[key] = change.Path
	}
	for _, change := range changes {
		if !change.After.Exists() {
			continue
		}
		for parent := range change.Path.Parents() {
			if file, taken := results[parent.Folded()]; taken {
				return refuse("%s lies below %s, which the change makes a file or symlink", change.Path, file)
			}
		}
	}
	return nil
}

func refuse(format string, args ...any) error {
	return fault.New(fault.ContainmentFailed, format, args...).Next("correct the change and propose it again")
}
