package index

import (
	"fmt"
	"strings"
	"testing"
)

func FuzzIndexListing(f *testing.F) {
	const seed = "100644 0a 0\ta b\x00  ctime: 1:2\n  mtime: 3:4\n  dev: 5\tino: 6\n  uid: 0\tgid: 0\n  size: 7\tflags: 0\n"
	if entries, err := ParseListing([]byte(seed)); err != nil || len(entries) != 1 {
		f.Fatalf("the seed gives %v, %v", entries, err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, listing string) {
		entries, _ := ParseListing([]byte(listing))
		for _, e := range entries {
			if !strings.Contains(listing, fmt.Sprintf("%s %s ", string(e.Mode), string(e.ID))) || !strings.Contains(listing, "\t"+string(e.Path)+"\x00") {
				t.Fatalf("read %+v from %q", e, listing)
			}
		}
	})
}
