package record

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/neutron/neutron/internal/fault"
)

// Reader takes the fields of one record in order. The first error sticks, and
// Close returns it.
type Reader struct {
	kind string
	data []byte
	rest []byte
	err  error
}

// Kind returns the kind that data's header names, or "" if it has no header.
func Kind(data []byte) string {
	header, _, _ := bytes.Cut(data, []byte("\n"))
	words := strings.SplitN(string(header), " ", 4)
	if len(words) != 3 || words[0] != "neutron" {
		return ""
	}
	return words[1]
}

// NewReader starts reading a record that must be of the given kind.
func NewReader[K ~string](data []byte, kind K) *Reader {
	r := &Reader{kind: string(kind), data: data, rest: data}
	text, found := r.take("neutron " + r.kind)
	version, err := Number(text)
	switch {
	case !found || err != nil || version < 1:
		r.Fail(errors.New("the header is missing or damaged"))
	case version > Version:
		r.err = fault.New(fault.UnsupportedRepository,
			"this %s has format version %d, and this neutron reads up to version %d", kind, version, Version).
			Next("upgrade neutron")
	}
	return r
}

// Fail records a fault in the record, unless there is one already.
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

func unescape(escaped []byte) (string, bool) {
	if !slices.ContainsFunc(escaped, needsEscape) {
		return string(escaped), len(escaped) > 0
	}
	value := make([]byte, 0, len(escaped))
	for i := 0; i < len(escaped); i++ {
		b := escaped[i]
		if b == '%' && i+2 < len(escaped) {
			digits := string(escaped[i+1 : i+3])
			n, err := strconv.ParseUint(digits, 16, 8)
			if err != nil || !needsEscape(byte(n)) || digits != strings.ToUpper(digits) {
				return "", false
			}
			b, i = byte(n), i+2
		} else if needsEscape(b) {
			return "", false
		}
		value = append(value, b)
	}
	return string(value), len(value) > 0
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

// Hex accepts lower-case hex digits, any number of them but none.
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
		for _, value := range values {
			if string(value) == s {
				return value, nil
			}
		}
		return "", fmt.Errorf("%q is not one of %v", s, values)
	}
}
