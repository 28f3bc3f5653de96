// Package mcp offers neutron's operations to agents over the Model Context
// Protocol. None of its tools approves, applies or writes to the checkout.
package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

const (
	maxRequestBytes = 16 << 20
	maxCalls        = 8 // at once, since each starts several git processes
)

const instructions = `Changes to this repository land only as proposals that a person approves.
Use propose to submit one, and status to learn what the reviewer said. No tool approves or applies.
Under "neutron run" you work in a private draft. If a tool is denied there, call context_recover,
read the rules that it returns, and pass its token to lease_promote.`

// Server serves one repository.
type Server struct {
	origin   dispatch.Caller
	protocol *sdk.Server
	slots    chan struct{}
}

// New returns a server for the repository and the run of the given caller. Its
// Warn is for the operator, and calls to it may overlap.
func New(origin dispatch.Caller, version string) *Server {
	s := &Server{origin: origin, slots: make(chan struct{}, maxCalls)}
	s.protocol = sdk.NewServer(&sdk.Implementation{Name: "neutron", Version: version}, &sdk.ServerOptions{
		Instructions: instructions, Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	for _, t := range tools() {
		s.add(t)
	}
	return s
}

// identity is who a transport says is calling. On stdio it is zero, and the
// pipeline goes by the environment.
type identity struct {
	name   verify.Principal
	bearer bool
}

// call is one use of a tool.
type call struct {
	ctx     context.Context
	caller  dispatch.Caller
	page    int  // the one that was asked for, from 1
	audited bool // the log has it under caller.NextTransaction
}

// perform is a tool's way into the pipeline.
func perform[Req, Res any](c *call, op dispatch.Operation[Req, *Res], req Req) (*Res, error) {
	res, err := op.Call(c.ctx, c.caller, req)
	c.audited = op.Spec().Mutates || op.Spec().Keyless && fault.Is(err, fault.CapabilityDenied)
	return res, err
}

// withCaller opens the repository, so that nothing is known from an earlier call.
func (s *Server) withCaller(ctx context.Context, who identity, use func(dispatch.Caller) error) error {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	caller, err := s.origin.Reopen(ctx)
	if err != nil {
		return err
	}
	defer caller.Store.Close()
	caller.Client, caller.Name, caller.Bearer, caller.NextTransaction = "mcp", who.name, who.bearer, refs.NewTransactionID()
	return use(caller)
}

func (s *Server) add(t tool) {
	s.protocol.AddTool(t.describe(), func(ctx context.Context, req *sdk.CallToolRequest) (result *sdk.CallToolResult, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				s.origin.Warn(fmt.Sprintf("the tool %s panicked: %v\n%s", t.name, cause, debug.Stack()))
				result, err = outcome{err: fault.New(fault.OperationFailed, "%s failed on a bug in neutron", t.name).
					Next("report it with what the server wrote to its standard error")}.result()
			}
		}()
		return s.use(ctx, t, identityOf(req), req.Params.Arguments).result()
	})
}

func (s *Server) use(ctx context.Context, t tool, who identity, arguments json.RawMessage) outcome {
	out := outcome{rest: t.rest}
	out.err = s.withCaller(ctx, who, func(caller dispatch.Caller) (err error) {
		c := &call{ctx: ctx, caller: caller}
		given, err := readArguments(arguments)
		if err != nil {
			return err
		}
		if field := authorityIn(given, t.schema, ""); field != "" {
			c.audited, err = true, ops.RefuseAuthority(ctx, caller, t.name, field)
		} else if err = conform(given, t.schema, ""); err == nil {
			out.value, err = t.run(c, given)
		}
		if out.page = c.page; c.audited {
			out.transaction = caller.NextTransaction
		}
		return err
	})
	return out
}
