package ops

import (
	"context"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/gate"
	"github.com/neutron/neutron/internal/agent/runtime"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/verify"
)

// The operations that wire the gate into a project's settings.
var (
	InstallGate   = dispatch.Define(dispatch.Spec{Name: "gate install", Role: verify.Proposer, Mutates: true}, editGate(runtime.Install))
	UninstallGate = dispatch.Define(dispatch.Spec{Name: "gate uninstall", Mutates: true}, editGate(runtime.Uninstall))
)

// GateRequest names agents' runtimes, or none for all.
type GateRequest struct{ Runtimes []string }

// GateFiles lists the settings files that a call changed.
type GateFiles struct {
	Paths []artifact.Path `json:"paths"`
}

func editGate(edit func(string, []runtime.Runtime) ([]artifact.Path, error)) func(context.Context, *dispatch.Session, GateRequest) (*GateFiles, error) {
	return func(_ context.Context, s *dispatch.Session, req GateRequest) (*GateFiles, error) {
		if err := s.Repo.NeedWorkTree(); err != nil {
			return nil, err
		}
		runtimes, err := runtime.ParseRuntimes(req.Runtimes)
		if err != nil {
			return nil, err
		}
		paths, err := edit(s.Repo.Root, runtimes)
		if err != nil && len(paths) == 0 {
			return nil, err
		}
		return &GateFiles{append([]artifact.Path{}, paths...)}, err
	}
}

// UnleasedTool asks about a tool where there is no run, and so no lease.
var UnleasedTool = dispatch.Define(dispatch.Spec{Name: "gate", Role: verify.Reader, Inert: true},
	func(_ context.Context, s *dispatch.Session, tool gate.Tool) (struct{}, error) {
		if (&gate.Rules{Unleased: s.Policy.Unleased}).Allows(tool) {
			return struct{}{}, nil
		}
		return struct{}{}, gate.NoIdentity()
	})

// Deny refuses a command that no delegate may call, and logs that it was tried.
func Deny(ctx context.Context, caller dispatch.Caller, command string) error {
	deny := func(context.Context, *dispatch.Session, struct{}) (struct{}, error) {
		return struct{}{}, fault.New(fault.CapabilityDenied, "'neutron %s' is not allowed inside a run, where neutron only reads, proposes, withdraws and waits", command).
			Next("leave it to a person, in a terminal outside the run")
	}
	_, err := dispatch.Define(dispatch.Spec{Name: command, Mutates: true}, deny).Call(ctx, caller, struct{}{})
	return err
}
