package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/neutron/neutron/internal/sys/jsonobj"
)

const (
	// pageBytes keeps a result within what clients pass to a model.
	pageBytes = 32 << 10
	// maxEntryBytes lets the longest message that neutron stores through in one piece.
	maxEntryBytes = 72 << 10
	// A field of at most smallBytes is on the first page.
	smallBytes = 512
)

// page is part of a result.
type page struct {
	fields []jsonobj.Member
	parts  []string // the fields that it has a part of
	cut    []string // those of which it shortens an entry
}

// paginate splits a result's fields into pages. A list is divided between its
// entries and a text between its lines, so that joining the pages' parts gives
// the field. Shorter fields come first, which leaves a diff for last.
func paginate(fields []jsonobj.Member) []page {
	if sizeOf(fields) <= pageBytes {
		return []page{{fields: fields}}
	}
	isSmall := func(f jsonobj.Member) bool { return len(f.Value) <= smallBytes }
	large := slices.DeleteFunc(slices.Clone(fields), isSmall)
	small := slices.DeleteFunc(slices.Clone(fields), func(f jsonobj.Member) bool { return !isSmall(f) })
	slices.SortStableFunc(large, func(a, b jsonobj.Member) int { return cmp.Compare(len(a.Value), len(b.Value)) })

	pages, room := []page{{fields: small}}, pageBytes-sizeOf(small)
	for _, f := range large {
		open, separator, end, pieces := divide(f.Value)
		var held [][]byte
		settle := func() {
			if len(held) > 0 {
				last := &pages[len(pages)-1]
				last.fields = append(last.fields, jsonobj.Member{Key: f.Key, Value: slices.Concat([]byte(open), bytes.Join(held, []byte(separator)), []byte(end))})
				last.parts, held = append(last.parts, f.Key), nil
			}
		}
		for _, piece := range pieces {
			oversize := len(piece) > maxEntryBytes
			if oversize {
				piece = shrink(piece)
			}
			if len(piece) > room && len(held)+len(pages[len(pages)-1].parts) > 0 {
				settle()
				pages, room = append(pages, page{}), pageBytes
			}
			if last := &pages[len(pages)-1]; oversize && !slices.Contains(last.cut, f.Key) {
				last.cut = append(last.cut, f.Key)
			}
			held, room = append(held, piece), room-len(piece)-len(separator)
		}
		settle()
	}
	return pages
}

func sizeOf(fields []jsonobj.Member) (size int) {
	for _, f := range fields {
		size += len(f.Key) + len(f.Value)
	}
	return size
}

// continued names the fields that the pages have parts of.
func continued(pages []page) []string {
	var names []string
	for _, p := range pages {
		names = append(names, p.parts...)
	}
	return slices.Compact(names)
}

// divide splits an encoded value into pieces, and says how to write any run of
// them as a value of the same type.
func divide(value json.RawMessage) (open, separator, end string, pieces []json.RawMessage) {
	switch value[0] {
	case '[':
		must(json.Unmarshal(value, &pieces))
		return "[", ",", "]", pieces
	case '"':
		var text string
		must(json.Unmarshal(value, &text))
		for text != "" {
			piece := prefix(text, 2<<10)
			if i := strings.LastIndexByte(piece, '\n'); i >= 0 {
				piece = piece[:i+1]
			}
			quoted := jsonobj.Encode(piece)
			pieces, text = append(pieces, quoted[1:len(quoted)-1]), text[len(piece):]
		}
		return `"`, "", `"`, pieces
	}
	return "", "", "", []json.RawMessage{value}
}

// shrink shortens the texts and lists inside an entry until it fits a page.
func shrink(entry json.RawMessage) json.RawMessage {
	var value any
	must(json.Unmarshal(entry, &value))
	for limit := pageBytes; len(entry) > pageBytes && limit > 0; limit /= 2 {
		entry = jsonobj.Encode(shorten(value, limit))
	}
	return entry
}

func shorten(value any, limit int) any {
	switch value := value.(type) {
	case string:
		return clip(value, max(limit, 256))
	case []any:
		short := make([]any, min(len(value), limit))
		for i := range short {
			short[i] = shorten(value[i], limit)
		}
		return short
	case object:
		short := object{}
		for name, member := range value {
			short[name] = shorten(member, limit)
		}
		return short
	}
	return value
}
