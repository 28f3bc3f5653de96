package proposal

import (
	"strings"

	"github.com/neutron/neutron/internal/git"
)

// NamedBy returns the proposals that a commit's trailers name, of those that this clone has. Anyone can
// write a trailer, so it only says where to look.
func (s Set) NamedBy(commit git.Commit) (named []Proposal) {
	for line := range strings.Lines(commit.Message) {
		if id, found := strings.CutPrefix(line, trailerKey+":"); found {
			if p, err := s.Find(strings.TrimSpace(id)); err == nil {
				named = append(named, p)
			}
		}
	}
	return named
}
