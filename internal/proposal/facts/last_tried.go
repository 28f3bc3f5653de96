package facts

import (
	"os"

	"github.com/neutron/neutron/artifact"
)

// LastTried returns the newest outcome of any proposal, or the zero value.
func (d Dir) LastTried() (last Tried) {
	entries, _ := os.ReadDir(d.path) // a fact that cannot be read is forgotten
	for _, entry := range entries {
		if tried := d.Tried(artifact.ID(entry.Name())); tried != nil && tried.Time.After(last.Time) {
			last = *tried
		}
	}
	return last
}
