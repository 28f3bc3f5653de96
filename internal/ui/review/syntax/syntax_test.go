package syntax

import (
	"strings"
	"testing"
)

func TestClasses(t *testing.T) {
	for _, c := range [][3]string{
		{"a/b.go", `if f(1.5, "a\"//") // x`, `kk.f.nnn..sssssss..cccc`},
		{"b.go", "x /* a\nb */ `\\`\n`\nif`", "..cccc\ncccc.sss\ns\nsss"},
		{"b.py", "'''\n# a''' # b", "sss\nssssss.ccc"},
		{"b.rs", `&'a '"' fn`, `....sss.kk`},
		{"b.sh", `fi $# # it's`, `kk....cccccc`},
		{"B.SQL", `Select x.from`, `kkkkkk.......`},
		{"b.yml", `a-b: it's 'x'`, `fff.......sss`},
		{"b.json", `{"a": "b"}`, `.fff..sss.`},
		{"Dockerfile", `FROM "a\`, `kkkk.sss`},
	} {
		var state State
		var got []string
		for line := range strings.SplitSeq(c[1], "\n") {
			classes, letters := make([]Class, len(line)), ""
			state = For(c[0]).Line(line, state, classes)
			for _, class := range classes {
				letters += ".csnkf"[class : class+1]
			}
			got = append(got, letters)
		}
		if strings.Join(got, "\n") != c[2] {
			t.Errorf("%s:\n%s\n%s", c[0], c[1], strings.Join(got, "\n"))
		}
	}
	if For("notes") != nil {
		t.Error("a file of no known kind has a language")
	}
}
