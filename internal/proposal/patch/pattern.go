package patch

import (
	"regexp"
	"sync"
)

// pattern is a regular expression that is compiled on first use, so that
// commands which read no patch do not pay for it at start-up.
type pattern func() *regexp.Regexp

func lazy(expr string) pattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// No line that a pattern looks for is longer, even with two quoted paths in it.
const maxHeaderBytes = 40 << 10

func (p pattern) matches(line string) bool {
	return p().MatchString(line[:min(len(line), maxHeaderBytes)])
}

// groups returns the match and its groups, or nil.
func (p pattern) groups(line string) []string {
	return p().FindStringSubmatch(line[:min(len(line), maxHeaderBytes)])
}
