package verify_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// damage puts a record that cannot be read beside an artifact's own.
func (p *project) damage(id artifact.ID) {
	const ledger = "refs/neutron/applied"
	repo := p.store.Git()
	tip, err := repo.ReadCommit(artifact.ObjectID(p.Git("rev-parse", ledger)))
	p.Check(err)
	batch := repo.NewBatch()
	tree, err := batch.EditTree(tip.Tree, map[string]git.Entry{fmt.Sprintf("artifacts/%s/%s/%s/receipt.0", id[:2], id[2:4], id[4:]): batch.Blob(nil)})
	p.Check(err)
	next, err := batch.Commit(tree, "damage", p.tick(), tip.ID)
	p.Check(err)
	p.Check(repo.StoreObjects(batch))
	p.Git("update-ref", ledger, string(next))
}

func TestOnlyTheReceiptsThatMatterAreRead(t *testing.T) {
	t.Parallel()
	p := newProject(t, testrepo.Policy(""))
	version := func(n int) files { return files{"log": fmt.Sprintln("version", n)} }
	commits := []artifact.ObjectID{p.commit("", version(0))}
	for n := range 3 {
		commits = append(commits, p.land(commits[n], version(n), version(n+1)))
	}
	report, err := verify.Range(t.Context(), p.store, commits[0], commits[3])
	p.Check(err)
	p.damage(report.Commits[0].Artifacts[0])

	if _, err := verify.Range(t.Context(), p.store, commits[0], commits[3]); !fault.Is(err, fault.StoreCorrupt) {
		t.Errorf("the range needs the damaged receipt, but got %v", err)
	}
	// An early date makes the guess of what to read ahead take it in.
	p.clock = p.clock.AddDate(-1, 0, 0)
	for _, head := range []artifact.ObjectID{commits[3], p.commit(commits[1], version(2))} {
		if _, err := verify.Range(t.Context(), p.store, commits[1], head); err != nil {
			t.Errorf("the range starts after the damaged receipt, but got %v", err)
		}
	}
}

func TestAGoodSignatureVouchesForNoOtherText(t *testing.T) {
	t.Parallel()
	receipt, err := refs.Receipt{
		Artifact: artifact.ID(artifact.Sum(nil)), Project: testrepo.Project, Transaction: refs.NewTransactionID(), Attested: true,
		Checkout: someCheckout, Approvals: []artifact.Digest{artifact.Sum(nil)}, Author: "Test <test@example.com>",
	}.Sign(t.Context(), testrepo.Developer)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := refs.ParseReceipt(bytes.Replace(receipt.Bytes(), []byte("Test <"), []byte("Best <"), 1)); err == nil {
		t.Error("an altered receipt passed on the signature of one that had just been checked")
	}
}
