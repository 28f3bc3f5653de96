// Package jsonobj reads and writes JSON objects member by member. Unlike a map
// or a struct, that keeps their order and spelling, and notices a repeated key.
package jsonobj

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Member is one key of an object, with its encoded value.
type Member struct {
	Key   string
	Value json.RawMessage
}

// Field returns the member that holds value.
func Field(key string, value any) Member { return Member{key, Encode(value)} }

// Walk reads one object, which must be all of the input. It calls visit at each
// key, to decode exactly one value.
func Walk(input io.Reader, visit func(key string, value *json.Decoder) error) error {
	decoder := json.NewDecoder(input)
	if first, err := decoder.Token(); err != nil || first != json.Delim('{') {
		return errors.New("it is not a JSON object")
	}
	seen := map[string]bool{}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string) // the decoder allows nothing else here
		if seen[key] {
			return fmt.Errorf("it has the key %q twice", key)
		}
		seen[key] = true
		if err := visit(key, decoder); err != nil {
			return err
		}
	}
	if _, err := decoder.Token(); err != nil {
		return errors.New("it is cut short")
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("something follows the object")
	}
	return nil
}

// Split returns the members of an object.
func Split(object []byte) ([]Member, error) {
	var members []Member
	err := Walk(bytes.NewReader(object), func(key string, value *json.Decoder) error {
		members = append(members, Member{Key: key})
		return value.Decode(&members[len(members)-1].Value)
	})
	if err != nil {
		return nil, err
	}
	return members, nil
}

// Join is the inverse of Split.
func Join(members ...Member) json.RawMessage {
	parts := make([][]byte, len(members))
	for i, m := range members {
		parts[i] = slices.Concat(Encode(m.Key), []byte(":"), m.Value)
	}
	return slices.Concat([]byte("{"), bytes.Join(parts, []byte(",")), []byte("}"))
}

// Encode is json.Marshal without the escapes for HTML. It panics on a value that
// has no JSON form, which is a bug in the caller.
func Encode(value any) json.RawMessage {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Sprintf("%T has no JSON form: %v", value, err))
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
}
