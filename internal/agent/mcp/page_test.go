package mcp

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"pgregory.net/rapid"

	"github.com/neutron/neutron/internal/sys/jsonobj"
)

// gather joins a result's pages, none of which may be larger than limit.
func gather(t rapid.TB, limit int, get func(page int) answer) answer {
	whole := answer{}
	for page, last := 1, 1; page <= last; page++ {
		got := get(page)
		if size := len(jsonobj.Encode(got)); size > limit {
			t.Fatalf("page %d has %d bytes", page, size)
		}
		if pages, ok := got["pages"].(float64); ok {
			last = int(pages)
		}
		if strings.Contains(got.text("more"), fmt.Sprintf("page=%d", page+1)) != (page < last) {
			t.Fatalf("page %d of %d says: %v", page, last, got["more"])
		}
		for name, value := range got {
			list, isList := whole[name].([]any)
			if text, isText := whole[name].(string); isText {
				value = text + value.(string)
			} else if isList {
				value = slices.Concat(list, value.([]any))
			}
			whole[name] = value
		}
	}
	for _, name := range []string{"ok", "page", "pages", "more"} {
		delete(whole, name)
	}
	return whole
}

func pageOf(t rapid.TB, value any, page int) (got answer) {
	res, err := outcome{value: value, page: page}.result()
	if err != nil || json.Unmarshal([]byte(res.Content[0].(*sdk.TextContent).Text), &got) != nil {
		t.Fatalf("page %d: %v, %+v", page, err, res)
	}
	return got
}

func TestPagesAddUpToTheWhole(t *testing.T) {
	// Quick and repeatable, unless the command line asks for more.
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "30"), flag.Set("rapid.nofailfile", "true")); err != nil {
			t.Fatal(err)
		}
	}
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(rapid.StringOfN(rapid.SampledFrom([]rune("a\n\"\\é😀\x01")), 1, 4, -1).Draw(t, "unit"), rapid.IntRange(0, 1200).Draw(t, "times"))
	})
	rapid.Check(t, func(t *rapid.T) {
		value := answer{"id": "abc", "diff": strings.Join(rapid.SliceOfN(text, 0, 12).Draw(t, "diff"), ""), "changes": []any{"first"}}
		for _, entry := range rapid.SliceOfN(text, 0, 12).Draw(t, "changes") {
			value["changes"] = append(value["changes"].([]any), object{"path": entry})
		}
		if got := gather(t, pageBytes+512, func(page int) answer { return pageOf(t, value, page) }); !reflect.DeepEqual(got, value) {
			t.Fatalf("the pages do not add up to the result")
		}
	})
}

func TestAnOversizeEntryIsCutAndSaysSo(t *testing.T) {
	t.Parallel()
	longest := strings.Repeat("x", 64<<10)
	if got := pageOf(t, object{"feedback": []object{{"message": longest}}}, 1); got.text("feedback.0.message") != longest || got["more"] != nil {
		t.Errorf("a message of the greatest length was cut: %v", got["more"])
	}
	got := pageOf(t, object{"commits": []object{{"verdict": "unverified", "failures": make([]int, 100_000)}}}, 1)
	if len(jsonobj.Encode(got)) > pageBytes+512 || got.text("commits.0.verdict") != "unverified" || !strings.Contains(got.text("more"), "commits was cut") {
		t.Errorf("got %d bytes, and the remark %v", len(jsonobj.Encode(got)), got["more"])
	}
}

func TestALargeProposalComesInPages(t *testing.T) {
	r := newRig(t)
	c := r.stdio()
	const count = 200
	var files []object
	for i := range count {
		files = append(files, object{"path": fmt.Sprintf("dir%d/%s", i, strings.Repeat("n", 200)), "content": fmt.Sprintln("line", i)})
	}
	proposed := c.ok("propose", object{"message": "Many", "files": files})
	if len(jsonobj.Encode(proposed)) > pageBytes+512 || !strings.Contains(proposed.text("more"), "show") {
		t.Errorf("propose answered with %d bytes, and the remark %v", len(jsonobj.Encode(proposed)), proposed["more"])
	}
	id := proposed.text("id")
	whole := gather(t, pageBytes+512, func(page int) answer { return c.ok("show", object{"id": id, "page": page}) })
	if listed, drawn := len(whole["changes"].([]any)), strings.Count(whole.text("diff"), "\n+line "); listed != count || drawn != count {
		t.Errorf("the pages list %d files and draw %d, want %d", listed, drawn, count)
	}
	if got := c.ok("show", object{"id": id, "path": "dir7/"}); strings.Count(got.text("diff"), "\n+line ") != 1 || got["more"] != nil {
		t.Errorf("one directory: %v", got)
	}
	c.fails("not-found", "changes nothing", "show", object{"id": id, "path": "dir"})
}
