package lfs

import (
	"strings"
	"testing"
)

func FuzzPointer(f *testing.F) {
	f.Add("version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("0a", 32) + "\nsize 12\n")
	f.Fuzz(func(t *testing.T, text string) {
		if p, ok := Parse([]byte(text)); ok && !strings.HasSuffix(text, "\noid "+p.OID+"\nsize "+p.Size+"\n") {
			t.Fatalf("read %q as %+v", text, p)
		}
	})
}
