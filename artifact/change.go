package artifact

import (
	"errors"
	"fmt"
	"strings"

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
