package hooks

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/neutron/neutron/internal/git"
)

// Protection is the patterns in neutron.protect, which name the refs that the hooks check.
// With none, they check every branch.
type Protection []string

// ProtectionOf reads all the values of neutron.protect.
func ProtectionOf(repo *git.Repo) Protection {
	return strings.Fields(strings.Join(repo.ConfigList("neutron.protect"), " "))
}

// Covers reports whether the hooks check a ref. The empty name is a detached HEAD, which
// counts as a branch that no pattern names.
func (p Protection) Covers(name git.RefName) bool {
	isBranch := strings.HasPrefix(string(name), "refs/heads/")
	if len(p) == 0 {
		return isBranch || name == ""
	}
	return slices.ContainsFunc(p, func(pattern string) bool {
		if !strings.HasPrefix(pattern, "refs/") {
			pattern = "refs/heads/" + pattern
		}
		matched, err := doublestar.Match(pattern, string(name))
		return matched || err != nil && isBranch // a typo must not switch the check off
	})
}
