package jsonobj

import (
	"strings"
	"testing"
)

func TestJoinKeepsOrderAndSpelling(t *testing.T) {
	for _, object := range []string{`{}`, `{"z":1.50,"Z":"\u0041","a<b":{"k":1,"k":[ 2 ]}}`} {
		members, err := Split([]byte(object))
		if got := string(Join(members...)); err != nil || got != object {
			t.Errorf("%s came back as %s, %v", object, got, err)
		}
	}
}

func TestSplitRefuses(t *testing.T) {
	for input, want := range map[string]string{
		``:                   "not a JSON object",
		`null`:               "not a JSON object",
		`[]`:                 "not a JSON object",
		`{"a":1,"\u0061":2}`: `"a" twice`,
		`{"a":1`:             "cut short",
		`{"a":}`:             "invalid character",
		`{1:2}`:              "invalid character",
		`{"a":1}{}`:          "something follows",
	} {
		if members, err := Split([]byte(input)); members != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, %v; want %q", input, members, err, want)
		}
	}
}
