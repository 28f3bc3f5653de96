package worktree

import (
	"strings"
	"testing"

	"github.com/neutron/neutron/internal/record"
)

// A memo only helps to name paths, and is checked against a digest when it is
// used, so it need not be canonical.
func FuzzMemo(f *testing.F) {
	f.Add("100644:0a:a:b")
	f.Fuzz(func(t *testing.T, line string) {
		w := record.NewWriter(memoKind)
		record.Put(w, "dirty", line)
		_, dirty, err := parseMemo(w.Sealed())
		for path := range dirty {
			if err == nil && !strings.HasSuffix(line, string(path)) {
				t.Fatalf("read the path %s from %q", path, line)
			}
		}
	})
}
