package session

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/draft"
	"github.com/neutron/neutron/internal/agent/gate"
	"github.com/neutron/neutron/internal/agent/gate/broker"
	"github.com/neutron/neutron/internal/agent/gate/lease"
	"github.com/neutron/neutron/internal/agent/mcp/bearer"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/agent/runtime"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/verify"
)

// The operations on leases. The broker decides, and logs each change of state.
var (
	Rules          = ops.Query(ops.Spec{Name: "rules", Role: verify.Reader, Inert: true, ForAgents: true}, readRules)
	RecoverContext = ops.Query(ops.Spec{Name: "context_recover", ForAgents: true}, recoverContext)
	Promote        = ops.Query(ops.Spec{Name: "lease_promote", ForAgents: true}, promote)
	LeaseStatus    = ops.Query(ops.Spec{Name: "lease status", ForAgents: true}, leaseStatus)
	GrantLease     = ops.Mutation(ops.Spec{Name: "lease grant", Role: verify.Proposer}, grantLease)
	RevokeLease    = ops.Mutation(ops.Spec{Name: "lease revoke", ForAgents: true}, revokeLease)
)

func readRules(_ context.Context, c ops.Call, _ struct{}) (*gate.Rules, error) {
	if err := c.Repo.NeedWorkTree(); err != nil {
		return nil, err
	}
	return gate.ReadRules(c.Repo.Root, c.Policy)
}

// Context is the project's rules, with the way to a lease.
type Context struct {
	*gate.Rules
	Token lease.Token   `json:"token,omitempty"`
	Lease *lease.Status `json:"lease,omitempty"`
	Next  string        `json:"next"`
	// Feedback is on the change that the run continues, if it does.
	Feedback string `json:"feedback,omitempty"`
}

func recoverContext(ctx context.Context, c ops.Call, _ struct{}) (*Context, error) {
	if c.Run == nil || gate.Supported() != nil {
		rules, err := Rules.Call(ctx, c.Caller, struct{}{})
		if err != nil {
			return nil, err
		}
		return &Context{Rules: rules, Next: "There is no lease here, since no broker of 'neutron run' is listening. Follow these rules, and send your change with the propose tool."}, nil
	}
	rules, token, status, err := broker.Client{Address: c.Run.Address}.Recover(ctx)
	if err != nil {
		return nil, err
	}
	next := map[verify.Promoter]string{
		verify.PromoteAgent: "Read these rules, then call lease_promote with the token.",
		verify.PromoteHuman: fmt.Sprintf("Read these rules, call lease_promote with the token, and ask the user to run 'neutron lease grant %s' in another terminal.", status.Run),
		verify.PromoteNever: "This project gives agents no lease. Follow these rules, and send your change with the propose tool.",
	}
	feedback, err := os.ReadFile(c.Run.FeedbackFile())
	if err != nil && !disk.IsAbsent(err) {
		return nil, err
	}
	return &Context{rules, token, &status, next[rules.Promote], string(feedback)}, nil
}

// PromoteRequest spends a token.
type PromoteRequest struct {
	Token lease.Token   `json:"-"`
	TTL   time.Duration // zero for the longest, which also bounds it
}

// Validate checks the lease's life.
func (r PromoteRequest) Validate() error { return checkLife(r.TTL) }

func checkLife(life time.Duration) error {
	if life != 0 && life < time.Second {
		return fault.New(fault.InvalidInput, "a lease cannot last %s", life).Next("ask for 1 to %d seconds", int(lease.MaxLife.Seconds()))
	}
	return nil
}

// Leased is a lease after a promotion or a grant.
type Leased struct {
	lease.Status
	Next string `json:"next"`
}

func promote(ctx context.Context, c ops.Call, req PromoteRequest) (*Leased, error) {
	if c.Run == nil {
		c.Record("", "lease_promote", "", fault.CapabilityDenied)
		return nil, gate.NoIdentity()
	}
	status, err := broker.Client{Address: c.Run.Address}.Promote(ctx, req.Token, req.TTL)
	if err != nil {
		return nil, err
	}
	if status.AwaitingGrant {
		return &Leased{status, fmt.Sprintf("Ask the user to run 'neutron lease grant %s' in another terminal. Your tools stay blocked until then.", status.Run)}, nil
	}
	return &Leased{status, "Your tools work in the draft now. When one is blocked again, start over with context_recover."}, nil
}

// LeaseRequest names a live run. It may be left empty.
type LeaseRequest struct {
	Run string
	TTL time.Duration
}

// Validate checks the lease's life.
func (r LeaseRequest) Validate() error { return checkLife(r.TTL) }

// Leases is the leases of some live runs.
type Leases struct {
	Leases []lease.Status `json:"leases"`
}

// brokers returns the named run's broker, or the caller's own, or all of the checkout's.
func (r LeaseRequest) brokers(c ops.Call) ([]broker.Client, error) {
	if err := gate.Supported(); err != nil {
		return nil, err
	}
	if r.Run == "" && c.Run != nil {
		return []broker.Client{{Address: c.Run.Address}}, nil
	} else if r.Run != "" {
		d, err := draft.Find(c.Repo, r.Run)
		if err != nil {
			return nil, err
		} else if !d.Running() {
			return nil, fault.New(fault.NotFound, "%s has ended, and its lease with it", d.Run).Next("go on with 'neutron draft resume %s'", d.Run)
		}
		return []broker.Client{{Address: d.Address()}}, nil
	}
	all, err := draft.List(c.Repo)
	var clients []broker.Client
	for _, d := range all {
		if _, ended := d.Address().Describe(); ended == nil && d.Running() {
			clients = append(clients, broker.Client{Address: d.Address()})
		}
	}
	return clients, err
}

func (r LeaseRequest) each(ctx context.Context, c ops.Call, ask func(broker.Client, context.Context) (lease.Status, error)) (*Leases, error) {
	clients, failure := r.brokers(c)
	res := &Leases{[]lease.Status{}}
	for _, client := range clients { // one that fails must not stop the others
		if status, err := ask(client, ctx); err != nil {
			failure = fmt.Errorf("%s: %w", client.ID, err)
		} else {
			res.Leases = append(res.Leases, status)
		}
	}
	if len(res.Leases) == 0 && failure != nil {
		return nil, failure
	}
	return res, failure
}

func leaseStatus(ctx context.Context, c ops.Call, req LeaseRequest) (*Leases, error) {
	return req.each(ctx, c, broker.Client.Status)
}

func revokeLease(ctx context.Context, c ops.Call, req LeaseRequest) (*Leases, ops.Effect, error) {
	res, err := req.each(ctx, c, broker.Client.Revoke)
	return res, ops.Effect{Changed: res != nil}, err
}

func grantLease(ctx context.Context, c ops.Call, req LeaseRequest) (_ *Leases, did ops.Effect, err error) {
	clients, err := req.brokers(c)
	if err != nil {
		return nil, did, err
	}
	if len(clients) == 0 {
		return nil, did, fault.New(fault.NotFound, "no run of this checkout is live").Next("run this in the checkout where 'neutron run' was started")
	}
	if len(clients) > 1 {
		var ids []run.ID
		for _, client := range clients {
			ids = append(ids, client.ID)
		}
		return nil, did, fault.New(fault.InvalidInput, "several runs are live: %s", safetext.List(ids)).Next("name one; 'neutron lease status' shows which is waiting")
	}
	did.Run = clients[0].ID
	status, err := clients[0].Grant(ctx, req.TTL)
	if err != nil {
		return nil, did, err
	}
	return &Leases{[]lease.Status{status}}, did, nil
}

// The operations that wire the gate into a project's settings.
var (
	InstallGate   = ops.Mutation(ops.Spec{Name: "gate install", Role: verify.Proposer}, editGate(runtime.Install))
	UninstallGate = ops.Mutation(ops.Spec{Name: "gate uninstall"}, editGate(runtime.Uninstall))
)

// GateRequest names agents' runtimes, or none for all.
type GateRequest struct{ Runtimes []string }

// GateFiles lists the settings files that a call changed.
type GateFiles struct {
	Paths []artifact.Path `json:"paths"`
}

func editGate(edit func(string, []runtime.Runtime) ([]artifact.Path, error)) func(context.Context, ops.Call, GateRequest) (*GateFiles, ops.Effect, error) {
	return func(_ context.Context, c ops.Call, req GateRequest) (_ *GateFiles, did ops.Effect, err error) {
		if err := c.Repo.NeedWorkTree(); err != nil {
			return nil, did, err
		}
		runtimes, err := runtime.ParseRuntimes(req.Runtimes)
		if err != nil {
			return nil, did, err
		}
		paths, err := edit(c.Repo.Root, runtimes)
		if err != nil && len(paths) == 0 {
			return nil, did, err
		}
		return &GateFiles{append([]artifact.Path{}, paths...)}, ops.Effect{Changed: len(paths) > 0}, err
	}
}

// UnleasedTool asks about a tool where there is no run, and so no lease.
var UnleasedTool = ops.Query(ops.Spec{Name: "gate", Role: verify.Reader, Inert: true, ForAgents: true},
	func(_ context.Context, c ops.Call, tool gate.Tool) (struct{}, error) {
		if (&gate.Rules{Unleased: c.Policy.Unleased}).Allows(tool) {
			return struct{}{}, nil
		}
		return struct{}{}, gate.NoIdentity()
	})

// CheckToken returns the principal that a bearer token is valid for.
var CheckToken = ops.Query(ops.Spec{Name: "mcp", Role: verify.Reader, Inert: true}, checkToken)

// Presented is a token that a client sent.
type Presented struct {
	Token bearer.Token `json:"-"`
}

func checkToken(_ context.Context, c ops.Call, req Presented) (verify.Principal, error) {
	subject, err := req.Token.Check(c.Policy, time.Now())
	if err != nil {
		return "", fault.New(fault.CapabilityDenied, "%w", err).Next("ask an admin for a new one from 'neutron mcp token'")
	}
	return subject, nil
}
