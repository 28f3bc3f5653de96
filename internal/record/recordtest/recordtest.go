// Package recordtest holds what the tests of every record's parser share.
package recordtest

import (
	"bytes"
	"testing"

	"github.com/neutron/neutron/internal/record"
)

// RoundTrip parses a record and, if it is accepted, encodes it again.
type RoundTrip func([]byte) ([]byte, error)

// Fuzz checks that whatever is accepted encodes to the same bytes. Each input is
// also tried with a correct checksum, which no fuzzer would find.
func Fuzz(f *testing.F, trip RoundTrip, seeds ...[]byte) {
	for _, seed := range seeds {
		if _, err := trip(seed); err != nil {
			f.Fatalf("the seed is refused: %v\n%s", err, seed)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		body := data
		if end := bytes.LastIndex(data, []byte("\nsum ")); end >= 0 {
			body = data[:end+1]
		}
		for _, input := range [][]byte{data, []byte(string(body) + "sum " + record.Sum(body) + "\n")} {
			if again, err := trip(input); err == nil && !bytes.Equal(again, input) {
				t.Fatalf("accepted\n%q\nwhich encodes as\n%q", input, again)
			}
		}
	})
}

// RefusesDamage checks that a record is refused when it is cut off anywhere, and
// when any one byte has its lowest or its case bit flipped.
func RefusesDamage(t *testing.T, trip RoundTrip, good []byte) {
	t.Helper()
	if _, err := trip(good); err != nil {
		t.Fatalf("the whole record is refused: %v", err)
	}
	for i := range good {
		low, letter := bytes.Clone(good), bytes.Clone(good)
		low[i], letter[i] = good[i]^1, good[i]^0x20
		for _, damaged := range [][]byte{good[:i], low, letter} {
			if _, err := trip(damaged); err == nil {
				t.Fatalf("accepted, though damaged at byte %d:\n%s", i, damaged)
			}
		}
	}
}
