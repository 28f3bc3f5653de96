package ops

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/proposal/intake"
	"github.com/neutron/neutron/refs"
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
var Log = dispatch.Define(dispatch.Spec{Name: "log"}, readLog)

func readLog(_ context.Context, s *dispatch.Session, req LogRequest) (*Events, error) {
	snap, err := snapshot(s)
	if err != nil {
		return nil, err
	}
	touches := map[artifact.ID]bool{"": false}
	res := &Events{Events: []refs.Event{}}
	for event, err := range s.Store.Events() {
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
