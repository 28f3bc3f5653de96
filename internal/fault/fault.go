// Package fault defines the errors that neutron reports: a stable code for
// scripts, a message that names the cause, and a hint that names the next step.
package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Error is a failure that neutron expects and can explain.
type Error struct {
	Code  Code
	Hint  string
	cause error

	ifFlag []flagHint
}

// flagHint is a way out that only a command with the flag has.
type flagHint struct{ flag, hint string }

// New returns an error with the given code. The format may wrap with %w.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, cause: fmt.Errorf(format, args...)}
}

// Next returns a copy of e whose hint tells the user what to do next.
func (e *Error) Next(format string, args ...any) *Error {
	return &Error{Code: e.Code, Hint: fmt.Sprintf(format, args...), cause: e.cause}
}

// OrIfFlag returns a copy of e with a further line of hint, which is given only to the user
// of a command that has the flag. See [ForCommand].
func (e *Error) OrIfFlag(flag, hint string) *Error {
	extended := *e
	extended.ifFlag = append(slices.Clip(e.ifFlag), flagHint{flag, hint})
	return &extended
}

// ForCommand returns err with the hints that depend on a flag, for the flags that a command has.
func ForCommand(err error, hasFlag func(name string) bool) error {
	if known, ok := errors.AsType[*Error](err); !ok || len(known.ifFlag) == 0 {
		return err
	}
	failure := From(err)
	hint := failure.Hint
	for _, way := range failure.ifFlag {
		if hasFlag(way.flag) {
			hint += "\n" + way.hint
		}
	}
	return failure.Next("%s", hint)
}

func (e *Error) Error() string { return e.cause.Error() }

func (e *Error) Unwrap() error { return e.cause }

// ErrorCode lets programs outside this module read the code through an
// interface of their own.
func (e *Error) ErrorCode() string { return string(e.Code) }

// From gives any error a code, keeping the whole of its message.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return &Error{Code: known.Code, Hint: known.Hint, cause: err, ifFlag: known.ifFlag}
	}
	if errors.Is(err, context.Canceled) {
		return New(Cancelled, "interrupted").Next("run the command again")
	}
	return &Error{Code: OperationFailed, Hint: "remove the cause and run the command again", cause: err}
}

// Is reports whether err carries the given code.
func Is(err error, code Code) bool {
	return err != nil && From(err).Code == code
}

// Report is an error as JSON carries it: in --json, in MCP results and from a broker.
type Report struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

// ReportOf describes an error, which must not be nil.
func ReportOf(err error) Report {
	failure := From(err)
	return Report{failure.Code, failure.Error(), failure.Hint}
}
