package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// object is a JSON object that keeps the order and spelling of what it does not
// change, so that an edit to someone's settings is a small diff.
type object []member

type member struct {
	key   string
	value json.RawMessage
}

// parseObject takes empty input for an empty object.
func parseObject(data []byte) (object, error) {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\uFEFF"))))
	if first, err := decoder.Token(); errors.Is(err, io.EOF) {
		return nil, nil
	} else if first != json.Delim('{') {
		return nil, errors.New("it is not a JSON object")
	}
	var o object
	for decoder.More() {
		key, err := decoder.Token()
		m := member{key: fmt.Sprint(key)}
		if err == nil {
			err = decoder.Decode(&m.value)
		}
		if err != nil {
			return nil, err
		}
		if o.get(m.key) != nil {
			return nil, fmt.Errorf("it has the key %q twice", m.key)
		}
		o = append(o, m)
	}
	if _, err := decoder.Token(); err != nil {
		return nil, errors.New("it is cut short")
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("something follows the object")
	}
	return o, nil
}

func (o object) get(key string) json.RawMessage {
	if i := slices.IndexFunc(o, func(m member) bool { return m.key == key }); i >= 0 {
		return o[i].value
	}
	return nil
}

// set removes the key if the value is nil.
func (o *object) set(key string, value json.RawMessage) {
	switch i := slices.IndexFunc(*o, func(m member) bool { return m.key == key }); {
	case i >= 0 && value == nil:
		*o = slices.Delete(*o, i, i+1)
	case i >= 0:
		(*o)[i].value = value
	case value != nil:
		*o = append(*o, member{key, value})
	}
}

// editObject changes the object at a key. One that ends up empty goes.
func (o *object) editObject(key string, edit func(*object) error) error {
	inner, err := parseObject(o.get(key))
	if err == nil {
		err = edit(&inner)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	o.set(key, inner.raw())
	return nil
}

// editList changes the list at a key. One that ends up empty goes.
func (o *object) editList(key string, edit func([]json.RawMessage) []json.RawMessage) error {
	var list []json.RawMessage
	if data := o.get(key); data != nil && json.Unmarshal(data, &list) != nil {
		return fmt.Errorf("%s: it is not a list", key)
	}
	if list = edit(list); len(list) == 0 {
		o.set(key, nil)
	} else {
		o.set(key, encode(list))
	}
	return nil
}

// raw is nil for an empty object.
func (o object) raw() json.RawMessage {
	if len(o) == 0 {
		return nil
	}
	parts := make([][]byte, len(o))
	for i, m := range o {
		parts[i] = slices.Concat(encode(m.key), []byte(":"), m.value)
	}
	return slices.Concat([]byte("{"), bytes.Join(parts, []byte(",")), []byte("}"))
}

// file returns the object as a settings file, or nil if it is empty.
func (o object) file() []byte {
	var out bytes.Buffer
	if len(o) == 0 || json.Indent(&out, o.raw(), "", "  ") != nil {
		return nil
	}
	return append(out.Bytes(), '\n')
}

func encode[T any](value T) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // every value here is a literal, or was parsed as JSON
	}
	return bytes.TrimSpace(out.Bytes())
}
