package ops_test

import (
	"context"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

func newCaller(t *testing.T) (ops.Caller, *refs.Store) {
	t.Parallel()
	r := testrepo.New(t)
	r.Write(".neutron/policy.toml", testrepo.Policy(""))
	r.Commit("Start")
	store := r.Store()
	return ops.Caller{Client: "test", Warn: func(text string) { t.Error(text) }, Hooks: io.Discard}.In(store.Git()), store
}

func events(t *testing.T, store *refs.Store) (all []refs.Event) {
	for event, err := range store.Events() {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, event)
	}
	return all
}

func TestWhoIsAdmitted(t *testing.T) {
	person := func(*ops.Caller) {}
	inRun := func(c *ops.Caller) { c.Run = &run.Info{} }
	named := func(c *ops.Caller) { c.Name = verify.Principal(testrepo.Admin.Email()) }
	withToken := func(c *ops.Caller) { named(c); c.Bearer = true }
	for name, c := range map[string]struct {
		who    func(*ops.Caller)
		spec   ops.Spec
		denial string
	}{
		"a person signs":                   {person, ops.Spec{Role: verify.Admin}, ""},
		"a run, where agents may":          {inRun, ops.Spec{Role: verify.Proposer, ForAgents: true}, ""},
		"a run, by default":                {inRun, ops.Spec{}, "not allowed inside a run"},
		"a token, by default":              {withToken, ops.Spec{}, "not allowed"},
		"a run may not sign":               {inRun, ops.Spec{Role: verify.Maintainer, ForAgents: true}, "no agent may use"},
		"a token may not sign":             {withToken, ops.Spec{Role: verify.Maintainer, ForAgents: true}, "no agent may use"},
		"a token shows a role":             {withToken, ops.Spec{Role: verify.Admin, ForAgents: true, Keyless: true}, ""},
		"a claimed name does not show one": {named, ops.Spec{Role: verify.Admin, ForAgents: true, Keyless: true}, "needs the role admin"},
	} {
		t.Run(name, func(t *testing.T) {
			caller, _ := newCaller(t)
			c.who(&caller)
			c.spec.Name = "probe"
			ran, err := ops.Query(c.spec, func(context.Context, ops.Call, struct{}) (bool, error) { return true, nil }).Call(t.Context(), caller, struct{}{})
			if c.denial == "" && (!ran || err != nil) || c.denial != "" && (ran || !fault.Is(err, fault.CapabilityDenied) || !strings.Contains(err.Error(), c.denial)) {
				t.Errorf("ran: %v, with %v; want the denial %q", ran, err, c.denial)
			}
		})
	}
}

func TestTraceAndEventFollowFromTheEffect(t *testing.T) {
	refused, failed := fault.New(fault.InvalidInput, "no"), fault.New(fault.TransactionFailed, "no")
	wrote := func(status apply.Status) ops.Effect { return ops.Effect{Written: &ops.Written{Status: status}} }
	for name, c := range map[string]struct {
		did      ops.Effect
		err      error
		changed  bool
		from, to refs.Phase
	}{
		"done":                   {ops.Effect{}, nil, true, refs.PhaseVerifying, refs.PhaseAudited},
		"refused":                {ops.Effect{}, refused, false, refs.PhaseVerifying, refs.PhaseDenied},
		"refused half way":       {ops.Effect{Changed: true}, refused, true, refs.PhaseVerifying, refs.PhaseDenied},
		"refused before a write": {wrote(apply.Untouched), refused, false, refs.PhaseVerifying, refs.PhaseDenied},
		"applied":                {wrote(apply.Applied), nil, true, refs.PhaseApplying, refs.PhaseAudited},
		"refused after a write":  {wrote(apply.Applied), refused, true, refs.PhaseApplying, refs.PhaseFailed},
		"rolled back":            {wrote(apply.RolledBack), failed, true, refs.PhaseApplying, refs.PhaseRolledBack},
	} {
		t.Run(name, func(t *testing.T) {
			caller, store := newCaller(t)
			handle := func(context.Context, ops.Call, struct{}) (struct{}, ops.Effect, error) {
				return struct{}{}, c.did, c.err
			}
			_, trace, _ := ops.Mutation(ops.Spec{Name: "probe"}, handle).Do(t.Context(), caller, struct{}{})
			log := events(t, store)
			if trace.Changed != c.changed || len(log) != 1 || log[0].Transaction != trace.Audited || log[0].From != c.from || log[0].To != c.to {
				t.Errorf("the trace is %+v, and the log %+v", trace, log)
			}
		})
	}
}

func TestAQueryIsAuditedOnlyWhenDenied(t *testing.T) {
	caller, store := newCaller(t)
	caller.Command = "review"
	if err := ops.DenyAgents(t.Context(), caller); err != nil || len(events(t, store)) != 0 {
		t.Fatalf("a person got %v, and left %+v", err, events(t, store))
	}
	caller.Run = &run.Info{}
	err := ops.DenyAgents(t.Context(), caller)
	if log := events(t, store); err == nil || len(log) != 1 || log[0].Operation != "review" || log[0].To != refs.PhaseDenied {
		t.Errorf("an agent got %v, and left %+v", err, log)
	}
}

// The linter sees only direct imports.
func TestAgentsCannotReachSigningOrWriting(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "list", "-deps", "../agent/...").Output()
	if err != nil || !strings.Contains(string(out), "/internal/ops/propose\n") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for _, barred := range []string{"decide", "land", "admin"} {
		if strings.Contains(string(out), "/internal/ops/"+barred+"\n") {
			t.Errorf("a package in internal/agent depends on internal/ops/%s", barred)
		}
	}
}
