package review

import (
	"maps"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/safetext"
)

// inherit leaves out of a refreshed proposal what was left out of the old one,
// and says so. In a file that has changed, the hunks cannot be matched up, so the
// whole file is left out.
func (p *opened) inherit(old *opened) []item {
	chosen := map[artifact.Path]*section{}
	for _, s := range old.sections {
		if s.leftOut || len(s.hunksLeftOut) > 0 {
			for _, path := range s.file.Paths() {
				chosen[path] = s
			}
		}
	}
	var reset []artifact.Path
	for _, s := range p.sections {
		if !s.selectable() {
			continue
		}
		for _, path := range s.file.Paths() {
			switch was := chosen[path]; {
			case was == nil:
			case was.leftOut:
				s.leftOut = true
			case *was.file == *s.file:
				s.content, s.asText, s.hunksLeftOut = was.content, was.asText, maps.Clone(was.hunksLeftOut)
			default:
				s.leftOut, reset = true, append(reset, path)
			}
		}
	}
	switch {
	case len(reset) > 0:
		return []item{prose(caution, "Your choice of hunks was reset in %s, which changed. All of that is left out until you choose again.", safetext.List(reset))}
	case p.narrowed():
		return []item{prose(normal, "What you left out is still left out.")}
	}
	return []item{prose(caution, "What you left out is no longer part of it.")}
}
