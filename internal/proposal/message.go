package proposal

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/refs"
)

const trailerKey = "Neutron-Artifact"

// CommitMessage returns the proposal's message with the artifact's trailer. The
// proposer wrote the message, so lines that git would take for that trailer or
// for the end of the message are indented.
func CommitMessage(a *refs.Artifact) string {
	lines := strings.Split(a.Message, "\n")
	for i, line := range lines {
		if strings.ContainsFunc(line, unicode.IsControl) {
			line = safetext.Line(line)
		}
		if strings.HasPrefix(strings.ToLower(line), strings.ToLower(trailerKey)) || strings.HasPrefix(line, "---") || strings.Contains(line, "-- >8 --") {
			line = " " + line
		}
		lines[i] = line
	}
	return fmt.Sprintf("%s\n\n%s: %s\n", strings.Join(lines, "\n"), trailerKey, a.ID)
}
