package mcp

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"
	"testing"
)

const handshake = `{"jsonrpc":"2.0","id":"hello","method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
`

func TestBadLinesAreAnsweredAndTheSessionGoesOn(t *testing.T) {
	r := newRig(t)
	huge := `"method":"tools/call","params":{"name":"show","arguments":{"id":"` + strings.Repeat("a", maxRequestBytes) + `"}}`
	input := handshake + strings.Join([]string{
		"", "not json", "[]", `[{"jsonrpc":"2.0","id":9,"method":"ping"}]`,
		`{"jsonrpc":"2.0","id":1,"method":"ping"`,
		`{"id":2,"jsonrpc":"1.0","method":"ping"}`,
		`{"jsonrpc":"2.0","id":3,` + huge + `}`,
		`{` + huge + `,"jsonrpc":"2.0","id":4}`,
		`{"jsonrpc":"2.0","id":5,"method":"tools/call","params":{"name":"approve"}}`,
		`{"jsonrpc":"2.0","id":6,"method":"tools/call","params":{"name":"list","arguments":[]}}` + "\r",
		// The input ends here, with no newline and before the answer.
		`{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"list"}}`,
	}, "\n")
	var out bytes.Buffer
	r.Check(r.server.ServeStdio(t.Context(), strings.NewReader(input), &out))
	got := map[string]string{}
	for line := range strings.Lines(out.String()) {
		var reply answer
		r.Check(json.Unmarshal([]byte(line), &reply))
		if reply["error"] != nil {
			got[reply.text("id")] += reply.text("error.code")
		} else {
			got[reply.text("id")] += reply.text("result.structuredContent.ok")
		}
	}
	want := map[string]string{
		"hello": "<nil>", "<nil>": "-32700-32600-32600",
		"1": "-32700", "2": "-32600", "3": "-32600", "4": "-32600", "5": "-32602", "6": "false", "7": "true",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestANameOnStdioIsOnlyAClaim(t *testing.T) {
	r := newRig(t)
	c := r.stdio()
	c.ok("propose", newFile("b.txt"))
	c.denied("audit_log_query", nil)
	for _, event := range r.events() {
		if event.Principal != "admin@example.com" || event.Proof != "claimed" || event.Client != "mcp" {
			t.Errorf("git's user left the event %+v", event)
		}
	}
	r.restart("NEUTRON_PRINCIPAL=reader@example.com")
	r.stdio().denied("propose", newFile("c.txt"))
}
