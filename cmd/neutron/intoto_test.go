package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/ops/query"
)

func TestAttestationChecksOutWithStockTools(t *testing.T) {
	t.Parallel()
	r := testrepo.New(t)
	r.Write(".neutron/policy.toml", testrepo.Policy(""))
	r.Commit("Start")
	r.Write("../content", "new\n")
	id := r.Run("neutron", "propose", "-m", "Add a file", "--set", "a.txt=../content")
	r.Run("neutron", "approve", id, "--yes")
	if out, err := r.Command("neutron", "show", id, "--attestation").Output(); err == nil {
		t.Fatalf("a proposal that is not applied has no receipt, but got %s", out)
	}
	r.Run("neutron", "apply", id, "--commit")

	var statement query.Statement
	r.Check(json.Unmarshal([]byte(r.Run("neutron", "show", id, "--attestation")), &statement))
	if file := statement.Subject[1]; statement.Type != "https://in-toto.io/Statement/v1" ||
		file.Name != "a.txt" || file.Digest["gitBlob"] != r.Git("rev-parse", "HEAD:a.txt") {
		t.Errorf("the statement does not describe the committed file: %+v", statement)
	}
	if got := artifact.Sum([]byte(statement.Predicate.Manifest)); string(got) != id {
		t.Errorf("the manifest's digest is %s, want %s", got, id)
	}
	r.Write("../signers", testrepo.Admin.Email()+" "+testrepo.Admin.Public()+"\n")
	for _, signed := range []query.SignedRecord{statement.Predicate.Receipt, statement.Predicate.Approvals[0]} {
		r.Write("../signature", signed.Signature)
		check := r.Command("ssh-keygen", "-Y", "verify", "-f", "../signers", "-I", string(signed.Principal), "-n", signed.Namespace, "-s", "../signature")
		check.Stdin = strings.NewReader(signed.Text)
		if out, err := check.CombinedOutput(); err != nil || !strings.Contains(signed.Text, id) {
			t.Errorf("%s: %v\n%s", signed.Namespace, err, out)
		}
	}
}
