package refs

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/worktree"
)

// formatVector is a file of testdata/vectors, as docs/formats.md describes it.
type formatVector struct {
	name   string
	header map[string]string
	input  []byte
}

func formatVectors(t testing.TB) []formatVector {
	t.Helper()
	names, _ := filepath.Glob(filepath.Join("..", "testdata", "vectors", "[a-z]*"))
	if len(names) == 0 {
		t.Fatal("there are no vectors")
	}
	var vectors []formatVector
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		header, input, _ := bytes.Cut(data, []byte("\n\n"))
		v := formatVector{filepath.Base(name), map[string]string{}, input}
		for line := range strings.SplitSeq(string(header), "\n") {
			key, value, _ := strings.Cut(line, ": ")
			v.header[key] = value
		}
		vectors = append(vectors, v)
	}
	return vectors
}

// reencode reads a record and returns it as neutron would store it again.
func reencode(kind string, input []byte) (Seal, error) {
	switch kind {
	case "manifest":
		m, err := artifact.Decode(input)
		if err != nil {
			return Seal{}, err
		}
		return Seal{text: m.Encode()}, nil
	case "note":
		note, err := parseNote(input)
		return note.Seal, err
	case "notes":
		notes, err := parseNotes(notesRef, input)
		return Seal{text: encodeNotes(notes)}, err
	case "feedback":
		notes, err := parseNotes(feedbackRef, input)
		return Seal{text: encodeNotes(notes)}, err
	case "claim":
		claim, err := parseClaim(input)
		return Seal{text: claim.encode()}, err
	case "release", "failure":
		outcome, err := parseOutcome(input, Kind(kind))
		return Seal{text: outcome.encode()}, err
	case "receipt":
		receipt, err := ParseReceipt(input)
		return receipt.Seal, err
	}
	return Seal{}, fmt.Errorf("no reader for the type %q", kind)
}

func vectorState(input []byte) artifact.Digest {
	entries := worktree.Entries{}
	for line := range strings.Lines(string(input)) {
		parts := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		entries[artifact.Path(parts[2])] = git.Entry{Mode: artifact.Mode(parts[0]), ID: artifact.ObjectID(parts[1])}
	}
	return worktree.State{}.With(entries).Digest()
}

func TestVectors(t *testing.T) {
	for _, v := range formatVectors(t) {
		t.Run(v.name, func(t *testing.T) {
			if v.header["type"] == "state" {
				if got := vectorState(v.input); string(got) != v.header["digest"] {
					t.Errorf("the digest is %s", got)
				}
				return
			}
			seal, err := reencode(v.header["type"], v.input)
			result := "ok"
			if coded, ok := errors.AsType[*fault.Error](err); ok {
				result = string(coded.Code)
			} else if err != nil {
				result = "malformed"
			}
			switch {
			case result != v.header["expect"]:
				t.Errorf("got %s (%v), want %s", result, err, v.header["expect"])
			case err != nil:
				if reason := v.header["reason"]; reason == "" || !strings.Contains(err.Error(), reason) {
					t.Errorf("%q does not say %q", err, reason)
				}
			case !bytes.Equal(seal.Bytes(), v.input):
				t.Errorf("it encodes as:\n%s", seal.Bytes())
			case string(seal.Digest()) != v.header["digest"] || string(seal.Key()) != v.header["key"]:
				t.Errorf("the digest is %s and the key %q", seal.Digest(), seal.Key())
			}
		})
	}
}

// Whatever a reader accepts has one encoding.
func FuzzVectors(f *testing.F) {
	for _, v := range formatVectors(f) {
		f.Add(v.header["type"], v.input)
	}
	f.Fuzz(func(t *testing.T, kind string, input []byte) {
		if seal, err := reencode(kind, input); err == nil && !bytes.Equal(seal.Bytes(), input) {
			t.Errorf("%q encodes as %q", input, seal.Bytes())
		}
	})
}
