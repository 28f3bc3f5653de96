package query

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git/hooks"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/signing"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Level is how much a finding matters.
type Level string

// Only a Problem fails the command.
const (
	Fine    Level = "ok"
	Warning Level = "warning"
	Problem Level = "problem"
)

// Finding is the result of one check.
type Finding struct {
	Check  string     `json:"check"`
	Level  Level      `json:"level"`
	Detail string     `json:"detail"`
	Code   fault.Code `json:"code,omitempty"`
	Remedy string     `json:"remedy,omitempty"`
}

// Diagnosis is all findings.
type Diagnosis struct {
	Findings []Finding `json:"findings"`
}

// Doctor checks everything and changes nothing.
var Doctor = ops.Query(ops.Spec{Name: "doctor", ForAgents: true}, doctor)

type examination struct {
	ops.Call
	snap    *refs.Snapshot
	inForce *verify.Policy // nil if the policy check failed
	Diagnosis
	check  string
	byPath map[artifact.Path]map[artifact.ID]bool
}

func (e *examination) fine(format string, args ...any) {
	e.Findings = append(e.Findings, Finding{Check: e.check, Level: Fine, Detail: fmt.Sprintf(format, args...)})
}

func (e *examination) warn(detail, remedy string) {
	e.Findings = append(e.Findings, Finding{Check: e.check, Level: Warning, Detail: detail, Remedy: remedy})
}

// failed records err, if it is one, with its own hint unless there is a better remedy.
func (e *examination) failed(err error, remedy string) bool {
	if err != nil {
		coded := fault.From(err)
		e.Findings = append(e.Findings, Finding{e.check, Problem, err.Error(), coded.Code, cmp.Or(remedy, coded.Hint)})
	}
	return err != nil
}

func doctor(ctx context.Context, c ops.Call, _ struct{}) (*Diagnosis, error) {
	e := &examination{Call: c, check: "git", byPath: map[artifact.Path]map[artifact.ID]bool{}}
	if version, err := c.Repo.Version(ctx); !e.failed(err, "") {
		e.fine("version %s", version)
	}
	e.check = "store"
	var err error
	e.snap, err = c.Store.Snapshot()
	readable := !e.failed(err, fetchGoodCopy)
	for _, step := range []struct {
		check     string
		needStore bool
		run       func(context.Context)
	}{
		{"policy", true, e.policy}, {"key", false, e.key}, {"store", true, e.store}, {"ledger", true, e.ledger},
		{"audit log", false, e.auditLog}, {"journal", false, e.journal}, {"locks", false, e.locks}, {"hooks", false, e.hooks},
	} {
		if e.check = step.check; readable || !step.needStore {
			step.run(ctx)
		}
	}
	problems := slices.DeleteFunc(slices.Clone(e.Findings), func(f Finding) bool { return f.Level != Problem })
	if len(problems) > 0 {
		return &e.Diagnosis, fault.New(problems[0].Code, "found %s", safetext.Count(len(problems), "problem")).Next("each is listed with its remedy")
	}
	return &e.Diagnosis, nil
}

func (e *examination) policy(ctx context.Context) {
	var err error
	if e.inForce, _, err = verify.InForce(ctx, e.snap, e.Head.ID); fault.Is(err, fault.StoreCorrupt) {
		e.failed(err, "run 'git update-ref -d refs/neutron/local/policy', then 'neutron policy trust'")
	} else if !e.failed(err, "") {
		e.Proposals = proposal.NewSet(ctx, e.snap, e.inForce, e.Head)
		e.fine("trusted; its admins are %s", safetext.List(e.inForce.Admins()))
	}
}

func (e *examination) key(ctx context.Context) {
	key, err := signing.Find(ctx, e.Repo, func(key ssh.PublicKey) bool { return e.inForce == nil || e.inForce.Lists(key) })
	if fault.Is(err, fault.NotFound) {
		e.warn(err.Error()+", so you can propose but not approve or apply", fault.From(err).Hint)
		return
	} else if e.failed(err, "") {
		return
	}
	if _, err := exec.LookPath(signing.Program(e.Repo)); err != nil {
		e.failed(fault.New(fault.SigningFailed, "the signing program is missing: %w", err), "install OpenSSH, or correct gpg.ssh.program")
	}
	fingerprint := refs.FingerprintOf(key.Public)
	var owner verify.Principal
	var role verify.Role
	if e.inForce != nil {
		owner, role = e.inForce.Owner(fingerprint)
	}
	if owner == "" {
		e.warn(fmt.Sprintf("%s (from %s) is not in the policy", fingerprint, key.Source), "ask an admin to add it, or name another with 'neutron init --key PATH'")
	} else {
		e.fine("%s (from %s) is %s's, with the role %s", fingerprint, key.Source, owner, role)
	}
	if key.Unprotected() {
		e.warn("the key has no passphrase, so any program that you run can sign with it", "add one with 'ssh-keygen -p -f "+safetext.ShellWord(strings.TrimSuffix(key.File, ".pub"))+"'")
	}
}

func (e *examination) journal(context.Context) {
	switch pending, err := apply.FindPending(e.Store); {
	case e.failed(err, ""):
	case pending == nil:
		e.fine("no transaction is unfinished")
	case pending.Running:
		e.fine("transaction %s is running now", pending.Transaction)
	default:
		e.failed(fault.New(fault.UnknownMutationState, "transaction %s of %s did not finish", pending.Transaction, pending.Artifact.Short()), "run 'neutron recover'")
	}
	for _, dir := range apply.FindKept(e.Store) {
		e.warn(fmt.Sprintf("recovery has set files aside in %q", dir), "take what you need, and delete the directory")
	}
}

func (e *examination) locks(context.Context) {
	for _, place := range []string{"refs/neutron", "packed-refs.lock", "reftable"} {
		_ = filepath.WalkDir(filepath.Join(e.Repo.CommonDir, place), func(path string, _ os.DirEntry, err error) error {
			if err == nil && strings.HasSuffix(path, ".lock") {
				e.warn(fmt.Sprintf("git holds or has left the lock %q", path), "run 'neutron recover'; if it stays and no git is running, remove the file")
			}
			return nil
		})
	}
}

func (e *examination) hooks(ctx context.Context) {
	dir, err := e.Repo.HooksDir(ctx)
	if e.failed(err, "") {
		return
	}
	var calling []hooks.Name
	for _, name := range hooks.All {
		path := filepath.Join(dir, string(name))
		if text, err := os.ReadFile(path); err != nil || !strings.Contains(string(text), "neutron") {
			continue
		}
		if _, err := exec.LookPath(path); err != nil {
			e.warn(fmt.Sprintf("the %s hook is not executable, so git skips it", name), "run 'chmod +x "+safetext.ShellWord(path)+"'")
			continue
		}
		calling = append(calling, name)
	}
	if len(calling) == 0 {
		e.warn("no git hook runs neutron, so nothing here stops an unapproved commit", "run 'neutron hooks install', and 'neutron verify' in CI")
		return
	}
	e.fine("neutron runs in %s", safetext.List(calling))
}
