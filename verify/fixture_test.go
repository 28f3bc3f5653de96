package verify_test

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/testrepo"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// files is a tree's content by path. Empty content is no file.
type files map[artifact.Path]string

func (f files) with(edits files) files {
	merged := maps.Clone(f)
	maps.Copy(merged, edits)
	return merged
}

// project builds commits and receipts straight in the object database.
type project struct {
	*testrepo.Repo
	store  *refs.Store
	policy *verify.Policy
	text   string
	clock  time.Time
}

var someCheckout = artifact.CheckoutID(artifact.Sum([]byte("checkout")))

func newProject(t testing.TB, policy string) *project {
	p := &project{Repo: testrepo.New(t), text: policy, clock: time.Date(2026, 1, 31, 23, 59, 0, 0, time.UTC)}
	p.store = p.Store()
	var err error
	p.policy, err = verify.ParsePolicy([]byte(policy))
	p.Check(err)
	return p
}

func (p *project) tick() time.Time {
	p.clock = p.clock.Add(time.Second)
	return p.clock
}

func (p *project) commit(parent artifact.ObjectID, content files) artifact.ObjectID {
	batch := p.store.Git().NewBatch()
	entries := map[string]git.Entry{string(verify.PolicyPath): batch.Blob([]byte(p.text))}
	for path, text := range content {
		if text != "" {
			entries[string(path)] = batch.Blob([]byte(text))
		}
	}
	tree, err := batch.EditTree("", entries)
	p.Check(err)
	id, err := batch.Commit(tree, "change", p.tick(), parent)
	p.Check(err)
	p.Check(p.store.Git().StoreObjects(batch))
	return id
}

// propose stores the artifact that leads from one tree to another.
func (p *project) propose(before, after files) *refs.Artifact {
	batch := p.store.Git().NewBatch()
	content := func(text string) (c artifact.Content) {
		if text != "" {
			var err error
			c, err = batch.Stream(artifact.Regular, int64(len(text)), git.FromBytes([]byte(text)))
			p.Check(err)
		}
		return c
	}
	m := &artifact.Manifest{
		Project: testrepo.Project, Checkout: someCheckout, Proposer: "test", Time: p.tick(),
		Bind: artifact.BindTree, State: artifact.Sum(nil), Message: "Change",
	}
	for _, path := range slices.Sorted(maps.Keys(before.with(after))) {
		if before[path] != after[path] {
			m.Changes = append(m.Changes, artifact.Change{Path: path, Before: content(before[path]), After: content(after[path])})
		}
	}
	p.Check(p.store.Git().StoreObjects(batch))
	return refs.Unstored(m)
}

func (p *project) approve(a *refs.Artifact, signer refs.Signer) refs.Note {
	note, err := refs.Note{
		Kind: refs.Approval, Artifact: a.ID, Project: a.Project, Time: p.tick(), Author: "Test <test@example.com>",
		Policy: p.policy.Digest, Checkout: someCheckout, Expires: p.clock.Add(time.Hour),
	}.Sign(context.Background(), signer)
	p.Check(err)
	return note
}

// record files a receipt, as an apply on top of head would.
func (p *project) record(a *refs.Artifact, head artifact.ObjectID, applier refs.Signer, approval refs.Note) {
	receipt, err := refs.Receipt{
		Artifact: a.ID, Project: a.Project, Transaction: refs.NewTransactionID(), Time: p.tick(), Checkout: someCheckout, Head: head,
		Before: a.State, After: a.State, Approvals: []artifact.Digest{approval.Digest()}, Author: "Test <test@example.com>",
	}.Sign(context.Background(), applier)
	p.Check(err)
	_, err = refs.KeeperOf(p.store.Git()).Propose(a.Manifest)
	p.Check(err)
	p.Check(refs.KeeperOf(p.store.Git()).AddNote(a, approval))
	p.Check(refs.KeeperOf(p.store.Git()).Ledger("").Attest(a, receipt, []refs.Note{approval}))
}

// land takes a change through approval and apply, and commits it.
func (p *project) land(head artifact.ObjectID, before, after files) artifact.ObjectID {
	a := p.propose(before, after)
	p.record(a, head, testrepo.Developer, p.approve(a, testrepo.Maintainer))
	return p.commit(head, after)
}
