package runtime

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/neutron/neutron/internal/sys/bom"
	"github.com/neutron/neutron/internal/sys/jsonobj"
)

// object is a JSON object that keeps the order and spelling of what it does not
// change, so that an edit to someone's settings is a small diff.
type object []jsonobj.Member

// parseObject takes empty input for an empty object.
func parseObject(data []byte) (object, error) {
	data = bom.Trim(data)
	if len(bytes.Trim(data, " \t\r\n")) == 0 {
		return nil, nil
	}
	return jsonobj.Split(data)
}

func (o object) index(key string) int {
	return slices.IndexFunc(o, func(m jsonobj.Member) bool { return m.Key == key })
}

func (o object) get(key string) json.RawMessage {
	if i := o.index(key); i >= 0 {
		return o[i].Value
	}
	return nil
}

// set removes the key if the value is nil.
func (o *object) set(key string, value json.RawMessage) {
	switch i := o.index(key); {
	case i >= 0 && value == nil:
		*o = slices.Delete(*o, i, i+1)
	case i >= 0:
		(*o)[i].Value = value
	case value != nil:
		*o = append(*o, jsonobj.Member{Key: key, Value: value})
	}
}

// editObject changes the object at a key, and removes the key if the object becomes empty.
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

// editList changes the list at a key, and removes the key if the list becomes empty.
func (o *object) editList(key string, edit func([]json.RawMessage) []json.RawMessage) error {
	var list []json.RawMessage
	if data := o.get(key); data != nil && json.Unmarshal(data, &list) != nil {
		return fmt.Errorf("%s: it is not a list", key)
	}
	if list = edit(list); len(list) == 0 {
		o.set(key, nil)
	} else {
		o.set(key, jsonobj.Encode(list))
	}
	return nil
}

// raw is nil for an empty object.
func (o object) raw() json.RawMessage {
	if len(o) == 0 {
		return nil
	}
	return jsonobj.Join(o...)
}

// file returns the object as a settings file, or nil if it is empty.
func (o object) file() []byte {
	var out bytes.Buffer
	if len(o) == 0 || json.Indent(&out, o.raw(), "", "  ") != nil {
		return nil
	}
	return append(out.Bytes(), '\n')
}
