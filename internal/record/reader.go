package record

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/neutron/neutron/internal/fault"
)

// Reader takes the fields of one record in order. It keeps the first error, and
// Close returns it.
type Reader struct {
	kind string
	data []byte
	rest []byte
	err  error
}

// header returns the kind and version on data's first line, or zero values if that is no header.
func header(data []byte) (kind string, version int64, rest []byte) {
	line, rest, complete := bytes.Cut(data, []byte("\n"))
	words, found := strings.CutPrefix(string(line), "neutron ")
	kind, number, _ := strings.Cut(words, " ")
	version, err := Number(number)
	if !complete || !found || err != nil || version < 1 || kind == "" || strings.Trim(kind, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return "", 0, nil
	}
	return kind, version, rest
}

// Kind returns the kind that data's header names, or "" if it has no header.
func Kind(data []byte) string {
	kind, _, _ := header(data)
	return kind
}

// IsUnknown reports whether data's header names a shared kind or version that this build cannot read.
func IsUnknown(data []byte) bool {
	kind, version, _ := header(data)
	return version > versions[kind]
}

// Fields reads a record of any kind and version, and checks its sum if it has one.
// Of a repeated field it returns the last value.
func Fields(data []byte) (map[string]string, error) {
	kind, _, rest := header(data)
	r, fields := &Reader{kind: kind, data: data, rest: rest}, map[string]string{}
	for len(r.rest) > 0 && r.err == nil {
		key, _, _ := bytes.Cut(r.rest, []byte(" "))
		if string(key) == "sum" {
			return fields, r.CloseSealed()
		}
		fields[string(key)] = Need(r, string(key), Text)
	}
	return fields, r.err
}

// NewReader starts reading a record that must be of the given kind.
func NewReader[K ~string](data []byte, kind K) *Reader {
	found, version, rest := header(data)
	r := &Reader{kind: string(kind), data: data, rest: rest}
	if found != r.kind {
		r.Fail(errors.New("the header is missing, damaged or not in canonical form"))
	} else if known := versionOf(found); version > known {
		r.err = fault.New(fault.UnsupportedRepository, "this %s has format version %d, and this neutron reads up to version %d", kind, version, known).
			Next("upgrade neutron")
	}
	return r
}

// Fail records an error in the record, unless there is one already.
func (r *Reader) Fail(err error) {
	if r.err == nil && err != nil {
		r.err = fmt.Errorf("malformed %s: %w", r.kind, err)
	}
}

// Close returns the first error, or an error if any input is left.
func (r *Reader) Close() error {
	if len(r.rest) > 0 {
		r.Fail(fmt.Errorf("unexpected text on line %d", 1+bytes.Count(r.consumed(), []byte("\n"))))
	}
	return r.err
}

// CloseSealed is Close for a record that Writer.Sealed made.
func (r *Reader) CloseSealed() error {
	if want := Sum(r.consumed()); Need(r, "sum", Text) != want {
		r.Fail(errors.New("the checksum does not match"))
	}
	return r.Close()
}

func (r *Reader) consumed() []byte { return r.data[:len(r.data)-len(r.rest)] }

func (r *Reader) take(key string) (string, bool) {
	line, rest, complete := bytes.Cut(r.rest, []byte("\n"))
	escaped, found := bytes.CutPrefix(line, []byte(key+" "))
	if r.err != nil || !complete || !found {
		return "", false
	}
	value, ok := unescape(escaped)
	if !ok {
		r.Fail(fmt.Errorf("field %s is not in canonical form", key))
		return "", false
	}
	r.rest = rest
	return value, true
}

// unescape accepts only the spelling that Put writes.
func unescape(escaped []byte) (string, bool) {
	if !slices.ContainsFunc(escaped, needsEscape) {
		return string(escaped), len(escaped) > 0
	}
	value, err := url.PathUnescape(string(escaped))
	return value, err == nil && bytes.Equal(appendEscaped(nil, value), escaped)
}

// Parser turns a field's text into a value. It accepts one spelling only.
type Parser[T any] func(string) (T, error)

func next[T any](r *Reader, key string, parse Parser[T]) (value T, found bool) {
	text, found := r.take(key)
	if !found {
		return value, false
	}
	value, err := parse(text)
	if err != nil {
		r.Fail(fmt.Errorf("field %s: %w", key, err))
	}
	return value, err == nil
}

// Need reads a field that must come next.
func Need[T any](r *Reader, key string, parse Parser[T]) T {
	value, found := next(r, key, parse)
	if !found {
		r.Fail(fmt.Errorf("field %s is missing", key))
	}
	return value
}

// Maybe reads a field if it comes next, and otherwise returns the zero value.
func Maybe[T any](r *Reader, key string, parse Parser[T]) T {
	value, _ := next(r, key, parse)
	return value
}

// All reads a field as often as it repeats.
func All[T any](r *Reader, key string, parse Parser[T]) []T {
	var values []T
	for {
		value, found := next(r, key, parse)
		if !found {
			return values
		}
		values = append(values, value)
	}
}

// Text accepts any value.
func Text(s string) (string, error) { return s, nil }

// Number accepts a decimal number with no sign and no leading zero.
func Number(s string) (int64, error) {
	n, err := strconv.ParseInt(s, 10, 64)
	if err != nil || n < 0 || strconv.FormatInt(n, 10) != s {
		return 0, fmt.Errorf("%q is not a number", s)
	}
	return n, nil
}

// Time accepts what Writer.Time writes.
func Time(s string) (time.Time, error) {
	t, err := time.Parse(timeLayout, s)
	if err != nil || t.Format(timeLayout) != s {
		return time.Time{}, fmt.Errorf("%q is not a UTC time", s)
	}
	return t, nil
}

// Hex accepts lower-case hex digits, one or more.
func Hex[T ~string](s string) (T, error) {
	if s == "" || strings.Trim(s, "0123456789abcdef") != "" {
		return "", fmt.Errorf("%q is not lower-case hex", s)
	}
	return T(s), nil
}

// Digest accepts what Sum returns.
func Digest[T ~string](s string) (T, error) { return hexOfLength[T](s, 64) }

// Nonce accepts what Random returns.
func Nonce[T ~string](s string) (T, error) { return hexOfLength[T](s, RandomDigits) }

func hexOfLength[T ~string](s string, digits int) (T, error) {
	if len(s) != digits {
		return "", fmt.Errorf("%q is not %d hex digits", s, digits)
	}
	return Hex[T](s)
}

// OneOf accepts exactly the given values.
func OneOf[T ~string](values ...T) Parser[T] {
	return func(s string) (T, error) {
		if !slices.Contains(values, T(s)) {
			return "", fmt.Errorf("%q is not one of %v", s, values)
		}
		return T(s), nil
	}
}

// Parts splits a value into exactly n parts. Missing ones are empty, which their parsers refuse.
func Parts(s, sep string, n int) []string {
	return append(strings.SplitN(s, sep, n), make([]string, n)...)[:n]
}

// Octal accepts four octal digits.
func Octal(s string) (fs.FileMode, error) {
	bits, err := strconv.ParseUint(s, 8, 12)
	if err != nil || len(s) != 4 {
		return 0, fmt.Errorf("%q is not four octal digits", s)
	}
	return fs.FileMode(bits), nil
}
