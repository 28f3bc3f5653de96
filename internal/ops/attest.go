package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/proposal/warn"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// anywhere stands for the checkout of an attestation, which writes to none.
var anywhere = artifact.CheckoutID(strings.Repeat("0", 64))

// AttestRequest asks for the caller's signature on the net change of "A..B",
// or of one commit.
type AttestRequest struct {
	Range   string
	Confirm func(Review) error `json:"-"`
}

// Attestation is where an attestation stands.
type Attestation struct {
	ID        artifact.ID        `json:"id"`
	Base      artifact.ObjectID  `json:"base,omitempty"`
	Head      artifact.ObjectID  `json:"head"`
	Recorded  bool               `json:"recorded"` // it has its receipt
	Approvers []verify.Principal `json:"approvers"`
	Missing   []string           `json:"missing,omitempty"`
}

// Attest approves commits that exist already, and records the receipt once
// enough people have.
var Attest = dispatch.Define(dispatch.Spec{Name: "attest", Role: verify.Maintainer, Mutates: true, AnyBranch: true}, attest)

func attest(ctx context.Context, s *dispatch.Session, req AttestRequest) (*Attestation, error) {
	m, err := describeRange(ctx, s, req.Range)
	if err != nil {
		return nil, err
	}
	res := &Attestation{Base: m.Base, Head: m.Head}
	if res.Approvers, err = findAttestation(s, m); err != nil {
		return nil, err
	}
	res.ID, s.Effect.Artifact = m.ID(), m.ID()
	if res.Recorded = res.Approvers != nil; res.Recorded {
		return res, nil
	}
	a, question, err := weighAttestation(s, m)
	if err != nil {
		return nil, err
	}
	standing := s.Policy.Approvals(question)
	if standing.Refusal != nil && !onlyOthersMissing(s, standing) {
		review := Review{Artifact: a, Approver: s.Principal, Checkout: anywhere, TTL: s.Policy.ApprovalTTL}
		if review.Warnings, err = warn.Scan(s.Store, a.Manifest); err != nil {
			return nil, err
		}
		if err := req.Confirm(review); err != nil {
			return nil, err
		}
		if _, err := s.Keeper.Propose(m); err != nil {
			return nil, err
		}
		now := time.Now().Truncate(time.Second)
		approval := refs.Note{Kind: refs.Approval, Time: now, Expires: now.Add(review.TTL.Truncate(time.Second)), Policy: s.Policy.Digest, Checkout: anywhere}
		if _, err := addNote(ctx, s, a, approval); err != nil {
			return nil, err
		}
		if a, question, err = weighAttestation(s, m); err != nil {
			return nil, err
		}
		standing = s.Policy.Approvals(question)
	}
	if res.Approvers, res.Missing = standing.Approvers, standing.Missing; standing.Refusal != nil {
		return res, nil
	}
	if err := recordAttestation(ctx, s, a, question.At, standing.Counted); err != nil {
		return nil, err
	}
	res.Recorded = true
	return res, nil
}

// rangeOf returns the argument that attests a's commits.
func rangeOf(a *refs.Artifact) string {
	if a.Base == "" {
		return a.Head.Short()
	}
	return a.Base.Short() + ".." + a.Head.Short()
}

// onlyOthersMissing reports whether the caller's approval counts already, so
// that asking again would add nothing.
func onlyOthersMissing(s *dispatch.Session, standing verify.Standing) bool {
	return slices.ContainsFunc(standing.Counted, func(n refs.Note) bool { return n.Key() == refs.FingerprintOf(s.Signer.PublicKey()) })
}

// describeRange makes the manifest from the commits alone, so that people who
// attest the same range in different clones sign the same artifact.
func describeRange(ctx context.Context, s *dispatch.Session, text string) (*artifact.Manifest, error) {
	target, base, head, err := netRange(s.Repo, text)
	if err != nil {
		return nil, err
	}
	deltas, err := mergedChange(ctx, s.Repo, target, head)
	if err != nil {
		return nil, err
	} else if deltas != nil {
		base = target
	}
	commits, err := s.Repo.ReadRange(ctx, base, head)
	if err == nil && deltas == nil {
		deltas, err = s.Repo.DiffCommits(base, head)
	}
	switch {
	case err != nil && s.Repo.Shallow:
		return nil, fault.New(fault.HistoryIncomplete, "this shallow clone lacks part of the range: %w", err).Next("run 'git fetch --unshallow'")
	case err != nil:
		return nil, err
	case len(deltas) == 0:
		return nil, fault.New(fault.InvalidInput, "the range %q changes nothing", text).Next("give BASE..HEAD, with the branch that will take the commits as BASE")
	case len(deltas) > artifact.MaxChanges:
		return nil, make(artifact.Changes, len(deltas)).CheckLimits()
	}
	last := commits[len(commits)-1]
	m := &artifact.Manifest{
		Project: s.Policy.Project, Checkout: anywhere, Proposer: cmp.Or(last.Author, "unknown"),
		Time: time.Unix(min(max(last.Time.Unix(), 0), 1<<33), 0),
		Bind: artifact.BindCommits, Base: base, Head: head, Message: attestMessage(commits),
	}
	for _, delta := range deltas {
		change := artifact.Change{Path: delta.Path}
		if change.Before, err = s.Repo.ContentOf(delta.Before); err == nil {
			change.After, err = s.Repo.ContentOf(delta.After)
		}
		if err != nil {
			return nil, err
		}
		m.Changes = append(m.Changes, change)
	}
	return m, cmp.Or(m.Validate(), s.Policy.CheckPolicyChange(s.Store, m.Changes))
}

// netRange returns where the commits leave their target, as a pull request does. A
// single commit has no target.
func netRange(repo *git.Repo, text string) (target, base, head artifact.ObjectID, err error) {
	left, right, isRange := git.CutRange(text)
	if head, err = repo.NeedCommit(right); err != nil {
		return "", "", "", err
	}
	if !isRange {
		commit, err := repo.ReadCommit(head)
		if err != nil || len(commit.Parents) == 0 {
			return "", "", head, err
		}
		return "", commit.Parents[0], head, nil
	}
	if target, err = repo.NeedCommit(left); err == nil {
		base, err = repo.ForkPoint(target, head)
	}
	return target, base, head, err
}

// mergedChange returns what merging head would change in the target, if they have
// several merge bases and no conflict. The change from any one of those would also
// hold work that the target has already.
func mergedChange(ctx context.Context, repo *git.Repo, target, head artifact.ObjectID) ([]git.Delta, error) {
	if target == "" {
		return nil, nil
	}
	if bases, err := repo.MergeBases(target, head); len(bases) < 2 {
		return nil, err
	}
	merge, blobs, err := repo.MergeInto(ctx, target, head)
	if err != nil || len(merge.Conflicts) > 0 {
		return nil, err
	}
	batch := repo.NewBatch()
	for _, data := range blobs {
		batch.Blob(data)
	}
	return merge.Changes, repo.StoreObjects(batch)
}

func attestMessage(commits []git.Commit) string {
	const listed, width = 100, 200
	subject := func(c git.Commit) string { return c.Subject()[:min(len(c.Subject()), width)] }
	lines := []string{"Attest: " + subject(commits[len(commits)-1]), ""}
	for _, commit := range commits[:min(len(commits), listed)] {
		lines = append(lines, commit.ID.Short()+" "+subject(commit))
	}
	if len(commits) > listed {
		lines = append(lines, fmt.Sprintf("and %d more commits", len(commits)-listed))
	}
	return strings.Join(lines, "\n")
}

// findAttestation dates m past every earlier attestation of the range that is
// closed or void. If one stands, it stops there and returns its approvers.
func findAttestation(s *dispatch.Session, m *artifact.Manifest) ([]verify.Principal, error) {
	for ; ; m.Time = m.Time.Add(time.Second) {
		if known, err := s.Snapshot.Knows(m); !known || err != nil {
			return nil, err
		}
		a, err := s.Snapshot.Artifact(m.ID())
		if fault.Is(err, fault.NotFound) { // only its notes are here
			a, err = refs.Unstored(m), nil
		}
		if err != nil {
			return nil, err
		}
		err = requireOpen(s, a)
		if fault.Is(err, fault.ApprovalConsumed) {
			if _, approvers, void := s.Policy.Receipt(s.Snapshot, a.ID); void == nil {
				return approvers, nil
			}
		} else if !fault.Is(err, fault.Cancelled) {
			return nil, err
		}
	}
}

func weighAttestation(s *dispatch.Session, m *artifact.Manifest) (*refs.Artifact, verify.Question, error) {
	a := refs.Unstored(m)
	notes, notesErr := s.Snapshot.Notes(a)
	history, historyErr := s.Snapshot.History(a.ID)
	question := verify.Question{Artifact: a, Notes: notes, History: history, Checkout: anywhere, At: time.Now().Truncate(time.Second)}
	return a, question, cmp.Or(notesErr, historyErr, requireOpen(s, a))
}

func recordAttestation(ctx context.Context, s *dispatch.Session, a *refs.Artifact, when time.Time, approvals []refs.Note) error {
	receipt := refs.Receipt{
		Artifact: a.ID, Project: a.Project, Transaction: s.Transaction, Time: when,
		Attested: true, Checkout: anywhere, Head: a.Head, Author: s.Author(),
	}
	for _, approval := range approvals {
		receipt.Approvals = append(receipt.Approvals, approval.Digest())
	}
	receipt, err := receipt.Sign(ctx, s.Signer)
	if err != nil {
		return err
	}
	here, err := checkout.Load(s.Repo)
	if err != nil {
		return err
	}
	if _, err := s.Keeper.Propose(a.Manifest); err != nil {
		return err
	}
	if err := s.Keeper.Ledger(here.Anchor).Attest(a, receipt, approvals); err != nil {
		return err
	}
	s.Effect.Evidence = receipt.Digest()
	return s.Keeper.Retire(a.ID)
}
