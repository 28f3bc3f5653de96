package artifact

import (
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
)

// Path names a file by its bytes, relative to the root of the working tree and
// with "/" between its parts.
type Path string

const (
	maxNameBytes = 255
	maxPathBytes = 4095
)

// ParsePath accepts s only if it stays inside the working tree and out of
// Git's own directory on every file system. It never rewrites s.
func ParsePath(s string) (Path, error) {
	if len(s) > maxPathBytes {
		return "", fault.New(fault.LimitExceeded, "path %s... is longer than %d bytes", Path(s[:60]), maxPathBytes).
			Next("use a shorter path")
	}
	if reason := pathFlaw(s); reason != "" {
		return "", fault.New(fault.ContainmentFailed, "path %s is refused: %s", Path(s), reason).
			Next("name a file inside the working tree, relative to its root")
	}
	for name := range strings.SplitSeq(s, "/") {
		if len(name) > maxNameBytes {
			return "", fault.New(fault.LimitExceeded, "path %s has a name longer than %d bytes", Path(s), maxNameBytes).
				Next("use a shorter name")
		}
	}
	return Path(s), nil
}

func pathFlaw(s string) string {
	switch {
	case s == "":
		return "it is empty"
	case strings.ContainsRune(s, 0):
		return "it contains a NUL byte"
	case s[0] == '/' || s[0] == '\\' || hasDriveLetter(s):
		return "it is absolute"
	}
	for part := range strings.SplitSeq(s, "/") {
		if part == "" || part == "." {
			return `it has an empty or "." part`
		}
		// Windows reads a backslash as a separator.
		for name := range strings.SplitSeq(part, `\`) {
			if name == ".." {
				return `it contains ".."`
			}
			if name := foldName(name); name == ".git" || name == "git~1" {
				return "it names Git's own directory"
			}
		}
	}
	return ""
}

// isGitmodules also knows the short names that Git treats as that file on NTFS.
func isGitmodules(name string) bool {
	name = foldName(name)
	stem, number, _ := strings.Cut(name, "~")
	return name == ".gitmodules" || (stem == "gitmod" || stem == "gi7eba") && len(number) == 1 && number[0] >= '1' && number[0] <= '9'
}

func hasDriveLetter(s string) bool {
	return len(s) > 2 && s[0]|0x20 >= 'a' && s[0]|0x20 <= 'z' && s[1] == ':' && (s[2] == '/' || s[2] == '\\')
}

// foldName normalizes the spellings that some file system treats as one
// name: NTFS drops a ":stream" and trailing dots and spaces, and HFS+ drops
// invisible characters.
func foldName(name string) string {
	name, _, _ = strings.Cut(name, ":")
	if !isASCII(name) {
		name = strings.Map(func(r rune) rune {
			switch {
			case safetext.Invisible(r):
				return -1
			case r == 'ı': // NTFS compares in upper case, where this is I.
				return 'i'
			}
			return r
		}, name)
	}
	return strings.TrimRight(Path(name).Folded(), ". ")
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

// Normalized returns the path in Unicode NFC, the form in which paths compare.
func (p Path) Normalized() string { return norm.NFC.String(string(p)) }

// Folded returns a key that two paths share when a file system that ignores
// case and normalisation would treat them as the same file.
func (p Path) Folded() string {
	if isASCII(string(p)) {
		return strings.ToLower(string(p))
	}
	return norm.NFC.String(cases.Fold().String(norm.NFD.String(string(p))))
}

// Parents yields the directories above p, outermost first.
func (p Path) Parents() iter.Seq[Path] {
	return func(yield func(Path) bool) {
		for i := range len(p) {
			if p[i] == '/' && !yield(p[:i]) {
				return
			}
		}
	}
}

// Holds reports whether other lies below the directory p.
func (p Path) Holds(other Path) bool {
	return len(other) > len(p) && other[len(p)] == '/' && other[:len(p)] == p
}

// Split returns p's directory, which is empty at the root, and its last name.
func (p Path) Split() (dir Path, name string) {
	i := strings.LastIndexByte(string(p), '/')
	return p[:max(i, 0)], string(p[i+1:])
}

// String returns the path for display: in Git's quoted form if it holds
// control or invisible characters. Convert to get the raw bytes.
func (p Path) String() string { return safetext.Quote(string(p)) }

// MarshalText returns the path itself, or its quoted form if it is not UTF-8
// or starts with a double quote, so that JSON loses no byte.
func (p Path) MarshalText() ([]byte, error) {
	if utf8.ValidString(string(p)) && !strings.HasPrefix(string(p), `"`) {
		return []byte(p), nil
	}
	return []byte(p.String()), nil
}
