package artifact

import (
	"path"
	"strings"
	"testing"

	"github.com/neutron/neutron/internal/record/recordtest"
)

func FuzzManifest(f *testing.F) {
	digest := Sum(nil)
	m := Manifest{
		Project: ProjectID(digest[:32]), Checkout: CheckoutID(digest), Proposer: "someone", Run: "run", Undoes: ID(digest),
		Bind: BindTree, State: digest, Message: "Two\n\nlines, 100%",
		Changes: []Change{
			{Path: "a b", Before: Content{Regular, 1, digest, "0a"}, After: Content{Executable, 2, digest, "0b"}},
			{Path: "d/ü", After: Content{Symlink, 1, digest, "0c"}},
		},
	}
	ofTree := m.Encode()
	m.Bind, m.State, m.Base, m.Head = BindCommits, "", "0a", "0b"
	recordtest.Fuzz(f, func(data []byte) ([]byte, error) {
		m, err := Decode(data)
		if err != nil {
			return nil, err
		}
		return m.Encode(), nil
	}, ofTree, m.Encode())
}

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"a/b", "../a", "a//b", ".GIT/x", `a\.git`, "git~1", ".g\u200cit", "C:/x", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		p, err := ParsePath(s)
		if err != nil {
			return
		}
		parts := "/" + strings.ToLower(strings.ReplaceAll(s, `\`, "/")) + "/"
		if string(p) != s || path.Clean(s) != s || path.IsAbs(s) || strings.Contains(parts, "/../") || strings.Contains(parts, "/.git/") {
			t.Fatalf("accepted %q as %q", s, string(p))
		}
	})
}
