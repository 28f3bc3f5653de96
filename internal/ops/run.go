package ops

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/internal/agent/draft"
	"github.com/neutron/neutron/internal/agent/gate"
	"github.com/neutron/neutron/internal/agent/gate/broker"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/agent/runtime"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/verify"
)

// RunRequest asks for a command to be run in a draft.
type RunRequest struct {
	Intent
	Draft   string   // the one to resume
	Command []string // may be empty in a resumed draft, for its last
	Program string   `json:"-"` // the neutron binary, for an agent's hooks
	Stdout  *os.File `json:"-"`
}

// Ran is how a command ended, and what became of its work.
type Ran struct {
	ExitStatus int `json:"exit_status"`
	*Drafted

	ByKeyboard bool `json:"-"` // Ctrl-C killed the command
}

// The operations that run a command. The proposal that follows is a call of its own.
var (
	Run    = dispatch.Define(dispatch.Spec{Name: "run", Role: verify.Proposer, Mutates: true}, startRun)
	Resume = dispatch.Define(dispatch.Spec{Name: "draft resume", Role: verify.Proposer, Mutates: true}, resumeRun)
)

func startRun(ctx context.Context, s *dispatch.Session, req RunRequest) (*Ran, error) {
	if _, err := cleanMessage(req.Message); err != nil {
		return nil, err
	}
	d, err := draft.Start(ctx, s.Repo, s.Head, s.Warn)
	if err != nil {
		return nil, err
	}
	defer d.Unlock()
	res, err := runIn(ctx, s, d, req)
	if res == nil { // the command never started
		_ = d.Release()
	}
	return res, err
}

func resumeRun(ctx context.Context, s *dispatch.Session, req RunRequest) (*Ran, error) {
	d, err := holdDraft(ctx, s, req.Draft)
	if err != nil {
		return nil, err
	}
	defer d.Unlock()
	if err := d.Usable(); err != nil {
		return nil, err
	}
	before := d.Record
	res, err := runIn(ctx, s, d, req)
	if res == nil {
		d.Record = before
		_ = d.Save()
	}
	return res, err
}

// runIn returns no result unless the command was started.
func runIn(ctx context.Context, s *dispatch.Session, d *draft.Draft, req RunRequest) (*Ran, error) {
	if len(req.Command) > 0 {
		d.Command = req.Command
	}
	d.Generation, d.Origin, d.Reason = d.Generation+1, s.Repo.Root, ""
	d.Message, d.Task = cmp.Or(req.Message, d.Message), cmp.Or(req.Task, d.Task)
	s.Effect.Run = d.Run
	if slices.ContainsFunc(d.Command[1:], func(word string) bool { return strings.Contains(word+"/", s.Repo.Root+"/") }) {
		s.Warn(fmt.Sprintf("the command names %q, and what it does there is done to the checkout, not to the draft", s.Repo.Root))
	}
	exit, err := launch(ctx, s, d, req)
	if err != nil {
		return nil, err
	}

	// Signals so far were the command's. Hours may have passed, too.
	ctx, stop := run.Interruptible(context.WithoutCancel(ctx))
	defer stop()
	res := &Ran{exit.Status, &Drafted{Run: d.Run, Kept: d.Dir}, exit.ByKeyboard}
	caller, err := s.Reopen(ctx)
	if err != nil {
		return res, keep(d, err)
	}
	defer caller.Store.Close()
	if !exit.Succeeded() {
		return res, abandon(ctx, d, res, exit)
	}
	drafted, err := ProposeDraft.Call(ctx, caller, DraftRequest{held: d})
	res.Drafted = cmp.Or(drafted, res.Drafted)
	return res, err
}

// launch runs the draft's command to its end, with a broker beside it.
func launch(ctx context.Context, s *dispatch.Session, d *draft.Draft, req RunRequest) (run.Exit, error) {
	info := &run.Info{Address: d.Address(), Root: s.Repo.Root, CommonDir: s.Repo.CommonDir, Draft: d.Dir, Task: d.Task}
	if err := info.Announce(); err != nil {
		return run.Exit{}, err
	}
	defer info.Close()
	d.Socket = info.Socket
	start := run.Launch{Address: info.Address, Env: s.Repo.Env(), Stdout: req.Stdout}
	serve := func(int) {}
	var err error
	if start.Command, err = runtime.Wire(d.Command, req.Program, info.Home()); err != nil {
		return run.Exit{}, err
	}
	if start.Dir, err = d.StartDir(); err != nil {
		return run.Exit{}, err
	}
	if gate.Supported() == nil {
		server, err := listen(s, info)
		if err != nil {
			return run.Exit{}, err
		}
		defer server.Close()
		serve = server.Serve
	}
	start.Started = func(pid int) {
		serve(pid)
		d.NoteCommand(pid)
	}
	if err := cmp.Or(d.Save(), ctx.Err()); err != nil {
		return run.Exit{}, err
	}
	return start.Wait()
}

func listen(s *dispatch.Session, info *run.Info) (*broker.Server, error) {
	return broker.Listen(broker.Config{
		Address: info.Address, Now: time.Now,
		Rules: &gate.Rules{Promote: s.Policy.Promote, Unleased: s.Policy.Unleased},
		Reread: func() (*gate.Rules, error) {
			caller, err := s.Reopen(context.Background())
			if err != nil {
				return nil, err
			}
			defer caller.Store.Close()
			caller.Store.Git().Progress = nil // the terminal is the command's
			return Rules.Call(context.Background(), caller, struct{}{})
		},
		Audit: func(e broker.Event) {
			if e.Repeats > 0 {
				e.Detail = fmt.Sprintf("%s, %d times", e.Detail, e.Repeats+1)
			}
			s.Record("broker", e.Operation, e.Detail, e.Refusal)
		},
	})
}

// abandon ends a run whose command failed. It keeps the draft, unless there is
// nothing in it.
func abandon(ctx context.Context, d *draft.Draft, res *Ran, exit run.Exit) error {
	failure := fault.New(fault.CommandFailed, "%q %s", d.Command[0], exit)
	steps, stepsErr := d.Steps()
	if work, err := d.Work(ctx, nil, nil); cmp.Or(stepsErr, err) == nil && len(steps)+len(work.Deltas)+len(work.NotProposed) == 0 && d.Release() == nil {
		res.Kept = ""
		return fault.New(fault.CommandFailed, "%w, and changed nothing", failure).Next("there is no draft to keep; run it again when you are ready")
	}
	return keep(d, failure.Next("go on with 'neutron draft resume %[1]s', take it as it is with 'neutron draft propose %[1]s',\nor throw it away with 'neutron draft drop %[1]s'", d.Run))
}

// keep notes in a draft why it stays.
func keep(d *draft.Draft, cause error) error {
	d.Reason = fault.From(cause).Error()
	_ = d.Save() // the record that is there keeps the draft as well
	return cause
}
