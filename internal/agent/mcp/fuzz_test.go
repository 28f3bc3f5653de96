package mcp

import (
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzLine(f *testing.F) {
	for _, seed := range []string{`{"id":1,`, `{"a":1,"id":"x","jsonrpc":"2.0"}`, `{"jsonrpc":"2.0","id":{},"method":1}`, handshake} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		var out bytes.Buffer
		message := (&lineConn{out: &out}).decode(line, false)
		if answered := json.Valid(out.Bytes()); len(line) > 0 && answered == (message != nil) {
			t.Errorf("got the message %v and the answer %q", message, &out)
		}
	})
}

func FuzzArguments(f *testing.F) {
	f.Add([]byte(`{"message":"m","files":[{"path":"a","content":"","executable":null}],"edits":[{"path":"a","old_text":"a","new_text":""}]}`))
	propose := with(tool{}, func(*call, proposeArguments) (any, error) { return nil, nil })
	f.Fuzz(func(t *testing.T, raw []byte) {
		given, err := readArguments(raw)
		if err != nil || conform(given, propose.schema, "") != nil {
			return
		}
		if _, err := propose.run(&call{}, given); err != nil || authorityIn(given, propose.schema, "") != "" {
			t.Errorf("%s conforms, but does not decode or claims authority: %v", raw, err)
		}
	})
}
