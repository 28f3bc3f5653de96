package ops

import (
	"context"
	"time"

	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// SyncRequest names a remote; empty means the default one.
type SyncRequest struct {
	Remote        git.Remote
	FetchOnly     bool
	KeepProposals bool
}

// Synced is the result of a sync.
type Synced struct {
	Remote string `json:"remote"`
	*refs.SyncReport
}

// Sync needs no role: it is how the receipts arrive that make a new policy trusted.
var Sync = dispatch.Define(dispatch.Spec{Name: "sync", Mutates: true}, synchronize)

func synchronize(ctx context.Context, s *dispatch.Session, req SyncRequest) (*Synced, error) {
	if req.Remote == "" {
		if req.Remote = s.Repo.DefaultRemote(); req.Remote == "" {
			return nil, fault.New(fault.NotFound, "this repository has no default remote").Next("name one, or a URL: neutron sync REMOTE")
		}
	}
	judge, err := newJudge(ctx, s)
	if err != nil {
		return nil, err
	}
	here, err := checkout.Load(s.Repo)
	if err != nil && !fault.Is(err, fault.StoreCorrupt) { // a damaged file only means that there is no anchor to restore
		return nil, err
	}
	report, err := s.Keeper.Sync(ctx, refs.SyncOptions{
		Remote: req.Remote, FetchOnly: req.FetchOnly, KeepProposals: req.KeepProposals, Judge: judge, Anchor: here.Anchor,
	})
	if err != nil && !fault.Is(err, fault.SyncIncomplete) {
		return nil, err
	}
	return &Synced{req.Remote.String(), report}, err
}

// judge decides what sync and gc keep. Without a policy, it keeps everything
// that only a policy could condemn.
type judge struct {
	*verify.Policy
	repo *git.Repo
	main *blobSearch // nil until it is needed
}

func newJudge(ctx context.Context, s *dispatch.Session) (*judge, error) {
	snap, err := snapshot(s)
	if err != nil {
		return nil, err
	}
	j := &judge{Policy: s.Policy, repo: s.Repo}
	if j.Policy == nil {
		j.Policy = verify.LastTrusted(ctx, snap, s.Head.ID)
	}
	return j, nil
}

func (j *judge) Expired(month time.Time) bool { return pastRetention(j.Policy, month) }

// InHistory asks the main branch alone. Any other may yet be rebased, and a
// change that is then carried needs the payload.
func (j *judge) InHistory(ctx context.Context, a *refs.Artifact) (bool, error) {
	if j.main == nil {
		_, tip, err := j.repo.MainBranch(j.repo.DefaultRemote())
		if err != nil {
			return false, err
		}
		j.main = newBlobSearch(j.repo, tip)
	}
	return j.main.holds(ctx, a)
}
