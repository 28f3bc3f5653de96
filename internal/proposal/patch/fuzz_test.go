package patch

import (
	"testing"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/sys/bom"
)

// FuzzPatch checks that any input gives a sound result or an explained refusal.
func FuzzPatch(f *testing.F) {
	for _, seed := range []string{
		indexed(abc, aBc) + editB,
		crlf("```diff\n" + plainF + "@@\n a\n\n-b\n+B\n" + noEOL + "@@ -3,0 +4 @@\n+x\n```\n"),
		moved("rename", "f", "g") + newF + addX,
		deleteF + "@@ -1,3 +0,0 @@\n-a\n-b\n-c\n",
		"--- old/f" + someDate + `+++ "new/\146"` + someDate + editB,
		"diff --git x-f y-f\nold mode 100644\nnew mode 100755\n",
		mailOf("[PATCH] =?UTF-8?q?One?=", "Why.\n", gitF+editB),
		beginPatch + "\n*** Update File: f\n*** Move to: g\n@@ a\n-b\n+B\n*** End of File\n*** Add File: h\n+x\n" + endPatch,
		deltaDiff("index x", 6, 4, "\x90\x03\x01x"),
		wide(bom.Mark+"\x1b[1m"+gitF+editB, false),
	} {
		f.Add(seed, abc)
	}
	f.Fuzz(func(t *testing.T, text, content string) {
		_, _, err := run(t, text, files{"f": content, "a/f": bom.Mark + crlf(abc), "l": link + "f"})
		if err == nil {
			return
		}
		if known := fault.From(err); known.Code == fault.OperationFailed || known.Hint == "" || safetext.Line(err.Error()) != err.Error() {
			t.Fatalf("unexplained or unsafe error: %q", err)
		}
	})
}
