package ops

import (
	"context"
	"slices"

	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// QueryLog is Log for callers who may have no access to the repository itself.
var QueryLog = dispatch.Define(dispatch.Spec{Name: "audit_log_query", Role: verify.Reader, Keyless: true}, queryLog)

func queryLog(ctx context.Context, s *dispatch.Session, req LogRequest) (*Events, error) {
	denial := s.Require("reading the audit log beyond your own transaction", verify.Admin)
	if denial == nil {
		return readLog(ctx, s, req)
	}
	// Only a whole id will do. With a prefix, whoever claims a name would read
	// all that its owner did.
	if _, err := refs.ParseTransactionID(req.Transaction); err == nil {
		found, err := readLog(ctx, s, LogRequest{Transaction: req.Transaction})
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(found.Events, func(e refs.Event) bool { return e.Principal == string(s.Principal) }) &&
			(req.Principal == "" || req.Principal == string(s.Principal)) {
			req.Principal = string(s.Principal)
			return readLog(ctx, s, req)
		}
	}
	return nil, fault.From(denial).Next("give the whole transaction_id of one of your own calls, or use an admin's token over HTTP")
}

// RefuseAuthority records that a call to the named operation was turned away
// for the authority that its arguments claimed, and returns the refusal.
func RefuseAuthority(ctx context.Context, caller dispatch.Caller, operation, field string) error {
	refuse := func(context.Context, *dispatch.Session, string) (struct{}, error) {
		return struct{}{}, fault.New(fault.InvalidInput, "the argument %q claims authority, which no argument can carry", field).
			Next("leave it out; only a person's signature approves a change")
	}
	_, err := dispatch.Define(dispatch.Spec{Name: operation, Role: verify.Reader, Mutates: true}, refuse).Call(ctx, caller, field)
	return err
}
