package query

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// LogRequest filters the audit log. Ids may be prefixes.
type LogRequest struct {
	Transaction string
	Artifact    string
	Principal   string
	Path        artifact.Path // a declared path, or a directory above one
	Since       time.Time
	Limit       int // zero for all
}

// Validate checks the limit.
func (r LogRequest) Validate() error {
	if r.Limit < 0 {
		return fault.New(fault.InvalidInput, "--limit %d is negative", r.Limit).Next("give a count, or 0 for all events")
	}
	return nil
}

// Events is part of the audit log, newest first.
type Events struct {
	Events []refs.Event `json:"events"`
}

// Log needs no role: it is how one finds out what happened to the policy.
var Log = ops.Query(ops.Spec{Name: "log", ForAgents: true}, readLog)

func readLog(_ context.Context, c ops.Call, req LogRequest) (*Events, error) {
	snap, err := c.Store.Snapshot()
	if err != nil {
		return nil, err
	}
	touches := map[artifact.ID]bool{"": false}
	res := &Events{Events: []refs.Event{}}
	for event, err := range c.Store.Events() {
		if err != nil {
			return res, err
		}
		if event.Time.Before(req.Since) || !strings.HasPrefix(string(event.Transaction), req.Transaction) ||
			!strings.HasPrefix(string(event.Artifact), req.Artifact) || req.Principal != "" && event.Principal != req.Principal {
			continue
		}
		if _, known := touches[event.Artifact]; !known && req.Path != "" {
			a, err := snap.Artifact(event.Artifact)
			touches[event.Artifact] = err == nil && slices.ContainsFunc(a.Paths(), func(p artifact.Path) bool { return intake.Within(p, req.Path) })
		}
		if req.Path != "" && !touches[event.Artifact] {
			continue
		}
		if res.Events = append(res.Events, event); len(res.Events) == req.Limit {
			break
		}
	}
	return res, nil
}

// QueryLog is Log for callers who may have no access to the repository itself.
var QueryLog = ops.Query(ops.Spec{Name: "audit_log_query", Role: verify.Reader, Keyless: true, ForAgents: true}, queryLog)

func queryLog(ctx context.Context, c ops.Call, req LogRequest) (*Events, error) {
	denial := c.Require("reading the audit log beyond your own transaction", verify.Admin)
	if denial == nil {
		return readLog(ctx, c, req)
	}
	// Only a whole id will do. With a prefix, whoever claims a name would read
	// all that its owner did.
	if _, err := refs.ParseTransactionID(req.Transaction); err == nil {
		found, err := readLog(ctx, c, LogRequest{Transaction: req.Transaction})
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(found.Events, func(e refs.Event) bool { return e.Principal == string(c.Principal) }) &&
			(req.Principal == "" || req.Principal == string(c.Principal)) {
			req.Principal = string(c.Principal)
			return readLog(ctx, c, req)
		}
	}
	return nil, fault.From(denial).Next("give the whole transaction_id of one of your own calls, or use an admin's token over HTTP")
}
