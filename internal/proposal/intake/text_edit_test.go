package intake

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/neutron/neutron/internal/sys/bom"
)

func TestTextEdits(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		text, old, fresh string
		all              bool
		want, refusal    string
	}{
		"once":                     {text: "a b c", old: "b", fresh: "x", want: "a x c"},
		"all":                      {text: "a a\na", old: "a", fresh: "aa", all: true, want: "aa aa\naa"},
		"twice":                    {text: "a a", old: "a", refusal: "more than once"},
		"overlapping":              {text: "aaa", old: "aa", refusal: "more than once"},
		"twice, by line end":       {text: "a\nb a\r\nb", old: "a\nb", refusal: "more than once"},
		"absent":                   {text: "a", old: "A", all: true, refusal: "not in the file"},
		"empty":                    {text: "a", refusal: "empty"},
		"LF edit of CRLF":          {text: "a\r\nb\r\nc\r\n", old: "b\n", fresh: "x\ny\n", want: "a\r\nx\r\ny\r\nc\r\n"},
		"CRLF edit of LF":          {text: "a\nb\n", old: "a\r\nb", fresh: "x\r\ny", want: "x\ny\n"},
		"a line split in CRLF":     {text: "a\r\nb c", old: " ", fresh: "\n", want: "a\r\nb\r\nc"},
		"from a line end":          {text: "a\r\nb\r\n", old: "\nb", want: "a\r\n"},
		"mixed ends stay":          {text: "a\r\nb\nc\r\n", old: "a\nb\nc\n", fresh: "a\nb\nx\ny\n", want: "a\r\nb\nx\r\ny\r\n"},
		"each in its own line end": {text: "a\r\na\n", old: "a", fresh: "x\ny", all: true, want: "x\r\ny\r\nx\ny\n"},
		"ends changed on purpose":  {text: "a\r\nb\r\n", old: "\r\n", fresh: "\n", all: true, want: "a\nb\n"},
		"mark unseen":              {text: bom.Mark + "a", old: "a", fresh: "b", want: bom.Mark + "b"},
		"mark quoted":              {text: bom.Mark + "a", old: bom.Mark + "a", fresh: "b", want: bom.Mark + "b"},
		"mark repeated":            {text: bom.Mark + "a", old: "a", fresh: bom.Mark + "b", want: bom.Mark + "b"},
		"Latin-1 kept":             {text: "caf\xe9 a", old: " a", fresh: " b", want: "caf\xe9 b"},
		"Latin-1 mixed with UTF-8": {text: "caf\xe9 a", old: " a", fresh: "é", refusal: "not UTF-8"},
		"grown past the limit":     {text: strings.Repeat("a", 9000), old: "a", fresh: strings.Repeat("b", 9000), all: true, refusal: "limit"},
	} {
		got, err := TextEdit{Old: c.old, New: c.fresh, All: c.all}.apply("f", 1, c.text)
		if got != c.want || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestAnEditIsTheSameInEitherLineEnd(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	word := func(least, most int) (text string) {
		for range least + random.IntN(most-least+1) {
			text += []string{"a", "é", "è", "\n"}[random.IntN(4)]
		}
		return text
	}
	for range 5000 {
		edit := TextEdit{Old: word(1, 4), New: word(0, 4), All: true}
		text := word(0, 9) + edit.Old + word(0, 9) + "\n"
		for _, end := range []string{"\n", crlf} {
			got, err := edit.apply("f", 1, strings.ReplaceAll(text, "\n", end))
			if want := strings.ReplaceAll(strings.ReplaceAll(text, edit.Old, edit.New), "\n", end); got != want || err != nil {
				t.Fatalf("%+v in %q: got %q, %v; want %q", edit, text, got, err, want)
			}
		}
	}
}
