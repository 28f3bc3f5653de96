package landing_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/verify/internal/landing"
)

const policyPath = landing.PolicyPath

var receipts = map[artifact.ID]receipt{
	"one":      {"dev", tree{"a": "1 2 3 4"}, tree{"a": "one 2 3 4"}},
	"two":      {"dev", tree{"a": "one 2 3 4"}, tree{"a": "uno 2 3 4"}},
	"back":     {"dev", tree{"a": "one 2 3 4"}, tree{"a": "1 2 3 4"}},
	"lead's":   {"lead", tree{"a": "1 2 3 4"}, tree{"a": "one 2 3 4"}},
	"both":     {"dev", tree{"a": "1 2 3 4", "b": "off"}, tree{"a": "one 2 3 4", "b": "on"}},
	"off":      {"dev", tree{"b": "on"}, tree{"b": "off"}},
	"delete":   {"dev", tree{"a": "1 2 3 4"}, nil},
	"outsider": {"new", tree{"a": "1 2 3 4"}, tree{"a": "one 2 3 4"}},
	"move":     {"dev", tree{"a": "1 2 3 4"}, tree{"c": "1 2 3 4"}},
	"stray":    {"new", tree{"a": "1 2 3 4"}, tree{"c": "1 2 3 4"}},
	"replace":  {"dev", tree{"a": "1 2 3 4"}, tree{"c": "1 x y z"}},
	"promote":  {"lead", tree{"a": "1 2 3 4"}, tree{"deploy/a": "1 2 3 4"}},
	"add":      {"lead", tree{policyPath: "lead dev"}, tree{policyPath: "lead new"}},
	"add self": {"new", tree{policyPath: "lead dev"}, tree{policyPath: "lead new"}},
	"remove":   {"lead", tree{policyPath: "lead new"}, tree{policyPath: "lead dev"}},
	"loosen":   {"lead", tree{policyPath: "lead dev"}, tree{policyPath: "lead loose"}},
	"tighten":  {"lead", tree{policyPath: "lead loose"}, tree{policyPath: "lead dev"}},
	"widen":    {"lead", tree{policyPath: "lead dev"}, tree{policyPath: "lead strict"}},
	"hide":     {"lead", tree{policyPath: "lead dev"}, tree{"c": "lead dev"}},
	"create":   {"dev", nil, tree{"a": "1 2 3 4"}},
	"edit c":   {"dev", tree{"c": "1 2 3 4"}, tree{"c": "one 2 3 4"}},
	"abolish":  {"lead", tree{policyPath: "lead dev"}, nil},
}

func TestCheck(t *testing.T) {
	start, edited := tree{"a": "1 2 3 4"}, tree{"a": "one 2 3 4"}
	withPolicy := func(files tree, text string) tree {
		files = maps.Clone(files)
		files[policyPath] = text
		return files
	}
	spent := func(id artifact.ID) map[artifact.ID]bool { return map[artifact.ID]bool{id: true} }
	type proof = landing.Proof
	for name, c := range map[string]struct {
		world
		proof
		want string // the first refusal, or nothing
	}{
		"exact":             {world{base: start, landed: edited}, proof{step("a", "one")}, ""},
		"merged":            {world{base: tree{"a": "1 2 3 x"}, landed: tree{"a": "one 2 3 x"}}, proof{step("a", "one")}, ""},
		"a chain as one":    {world{base: tree{"a": "uno 2 3 x"}, landed: tree{"a": "uno 2 3 x"}}, proof{step("a", "one", "two")}, ""},
		"ungoverned":        {world{landed: tree{"docs/a": "x"}}, nil, ""},
		"cannot land":       {world{landed: edited, conflicts: map[artifact.Path]bool{"a": true}}, nil, ""},
		"no proof":          {world{base: start, landed: edited}, nil, "a: no receipt"},
		"deleted, no proof": {world{base: start}, nil, "a: no receipt"},
		"an empty step":     {world{base: start}, proof{step("a")}, "a: no receipt"},
		"an empty rename":   {world{base: start}, proof{{Path: "c", From: "a"}}, "c: no receipt"},
		"another result":    {world{base: start, landed: tree{"a": "one 2 3 x"}}, proof{step("a", "one")}, "a: no receipt"},
		"did not land":      {world{base: start, landed: start}, proof{step("a", "one")}, "a: no receipt"},
		"undeclared":        {world{base: start, landed: start}, proof{step("b", "one")}, "b: one does not change b"},
		"conflict":          {world{base: tree{"a": "x 2 3 4"}, landed: tree{"a": "x 2 3 4"}}, proof{step("a", "one")}, "a: the approved changes conflict"},
		"a broken chain":    {world{base: start, landed: edited}, proof{step("a", "lead's", "one")}, "a: one does not start from"},
		"not approved":      {world{base: start, landed: edited}, proof{step("a", "outsider")}, "a: not approved"},
		"spent":             {world{base: start, landed: edited, spent: spent("one")}, proof{step("a", "one")}, "a: spent"},
		"twice":             {world{base: start, landed: edited}, proof{step("a", "one"), step("a", "back"), step("a", "one")}, "a: one would land twice"},
		"forged result":     {world{base: start, landed: edited, forged: "one 2 3 4"}, proof{step("a", "one")}, "a: the content does not match"},
		"forged merge side": {world{base: tree{"a": "1 2 3 x"}, landed: tree{"a": "one 2 3 x"}, forged: "1 2 3 4"}, proof{step("a", "one")}, "a: the content of a receipt"},

		"half": {world{base: tree{"a": "1 2 3 4", "b": "off"}, landed: tree{"a": "one 2 3 4", "b": "off"}}, proof{step("a", "both")}, "b: this part of both"},
		"half, the rest is there": {
			world{base: tree{"a": "one 2 3 4"}, landed: tree{"a": "one 2 3 4"}, spent: spent("one")}, proof{step("a", "one")}, ""},
		"half, the rest taken back": {
			world{base: tree{"a": "1 2 3 4", "b": "off"}, landed: tree{"a": "one 2 3 4", "b": "off"}}, proof{step("a", "both"), step("b", "both", "off")}, ""},
		"half, the rest taken back by a spent receipt": {
			world{base: tree{"a": "1 2 3 4", "b": "off"}, landed: tree{"a": "one 2 3 4", "b": "off"}, spent: spent("off")},
			proof{step("a", "both"), step("b", "both", "off")}, "b: spent"},

		"a newcomer": {
			world{base: withPolicy(start, "lead dev"), landed: withPolicy(edited, "lead new")}, proof{step(policyPath, "add"), step("a", "outsider")}, ""},
		"a newcomer who adds themselves": {
			world{base: withPolicy(start, "lead dev"), landed: withPolicy(edited, "lead new")},
			proof{step(policyPath, "add self"), step("a", "outsider")}, ".neutron/policy.toml: not approved"},
		"a key that the base has removed": {
			world{base: withPolicy(start, "lead dev"), landed: withPolicy(edited, "lead dev"), spent: spent("add")},
			proof{step(policyPath, "add"), step("a", "outsider"), step(policyPath, "remove")}, ".neutron/policy.toml: spent"},
		"a policy inside a chain": {
			world{base: withPolicy(start, "lead dev"), landed: withPolicy(edited, "lead dev")},
			proof{step(policyPath, "add", "remove"), step("a", "outsider")}, "a: not approved"},
		"loosened": {world{base: withPolicy(start, "lead dev"), landed: withPolicy(edited, "lead loose")}, proof{step(policyPath, "loosen")}, ""},
		"governed only from now on": {
			world{base: tree{policyPath: "lead dev"}, landed: tree{policyPath: "lead strict", "docs/a": "x"}}, proof{step(policyPath, "widen")}, ""},
		"loosened for a moment": {
			world{base: withPolicy(start, "lead dev"), landed: withPolicy(edited, "lead dev")},
			proof{step(policyPath, "loosen"), step(policyPath, "tighten")}, "a: no receipt"},
		"the policy renamed": {
			world{base: tree{policyPath: "lead dev"}, landed: tree{"c": "lead dev"}},
			proof{{Path: "c", From: policyPath, Changes: step("c", "hide").Changes}}, "c: no policy"},
		"no policy left": {world{base: tree{policyPath: "lead dev"}}, proof{step(policyPath, "abolish")}, ".neutron/policy.toml: no policy"},

		"moved":                    {world{base: tree{"c": "1 2 3 4"}, landed: tree{"c": "one 2 3 4"}}, proof{moved("c", "one", "move")}, ""},
		"moved without a rename":   {world{base: tree{"c": "1 2 3 4"}, landed: tree{"c": "one 2 3 4"}}, proof{moved("c", "one")}, "c: one was approved for a"},
		"moved by an outsider":     {world{base: tree{"c": "1 2 3 4"}, landed: tree{"c": "one 2 3 4"}}, proof{moved("c", "one", "stray")}, "c: not approved"},
		"moved to another file":    {world{base: tree{"c": "1 x y z"}, landed: tree{"c": "one x y z"}}, proof{moved("c", "one", "replace")}, "c: replace is not a rename"},
		"moved, and is a deletion": {world{base: tree{"c": "1 2 3 4"}}, proof{moved("c", "delete", "move")}, "c: move is not a rename"},
		"moved, and is a creation": {world{landed: tree{"c": "1 2 3 4"}}, proof{moved("c", "create", "move")}, "c: move is not a rename"},
		"moved from a file that is still there": {
			world{base: tree{"a": "x", "c": "1 2 3 4"}, landed: tree{"a": "x", "c": "one 2 3 4"}}, proof{moved("c", "one", "move")}, "c: move is not a rename"},
		"moved under a stricter rule": {
			world{base: tree{"deploy/a": "1 2 3 4"}, landed: tree{"deploy/a": "one 2 3 4"}}, proof{moved("deploy/a", "one", "promote")}, "deploy/a: not approved"},
		"moved under a rule that it meets": {
			world{base: tree{"deploy/a": "1 2 3 4"}, landed: tree{"deploy/a": "one 2 3 4"}}, proof{moved("deploy/a", "lead's", "promote")}, ""},

		"a rename of an edited file": {world{base: edited, landed: tree{"c": "one 2 3 4"}}, proof{rename("c", "move")}, ""},
		"a rename that is none":      {world{base: edited, landed: tree{"c": "one x y z"}}, proof{rename("c", "replace")}, "c: replace does not rename"},
		"a rename over a file": {
			world{base: tree{"a": "one 2 3 4", "c": "x"}, landed: tree{"c": "one 2 3 4"}}, proof{rename("c", "move")}, "c: move does not rename"},
		"a rename in a chain": {
			world{base: start, landed: tree{"c": "one 2 3 4"}}, proof{{Path: "c", From: "a", Changes: step("c", "move", "edit c").Changes}}, "c: move does not rename"},
		"a rename of nothing":              {world{}, proof{rename("c", "move")}, "c: move does not rename"},
		"a rename whose deletion is spent": {world{base: start, landed: tree{"c": "1 2 3 4"}, spent: spent("move at a")}, proof{rename("c", "move")}, "c: spent"},
		"a rename whose creation is spent": {world{base: start, landed: tree{"c": "1 2 3 4"}, spent: spent("move at c")}, proof{rename("c", "move")}, "c: spent"},
		"a spent rename":                   {world{base: start, landed: tree{"c": "1 2 3 4"}, spent: spent("move")}, proof{rename("c", "move")}, "c: spent"},
		"a rename of edits to a stricter rule": {
			world{base: edited, landed: tree{"deploy/a": "one 2 3 4"}}, proof{rename("deploy/a", "promote")}, "deploy/a: it has edits from a"},
	} {
		c.receipts = receipts
		refusals, err := c.check(c.proof)
		found := slices.ContainsFunc(refusals, func(r landing.Refusal) bool {
			return strings.HasPrefix(fmt.Sprintf("%s: %s", string(r.Path), r.Reason), c.want)
		})
		if err != nil || found != (c.want != "") {
			t.Errorf("%s: want %q, got %v, %v", name, c.want, refusals, err)
		}
	}
}

func TestAnErrorIsNeitherARefusalNorAPass(t *testing.T) {
	w := &world{base: tree{"a": "1 2 3 4"}, landed: tree{"a": "one 2 3 4"}, receipts: receipts, broken: errors.New("no answer")}
	if refusals, err := w.check(landing.Proof{step("a", "one")}); !errors.Is(err, w.broken) {
		t.Errorf("got %v, %v", refusals, err)
	}
}

func TestAlteredProofsAreRefused(t *testing.T) {
	for seed := range uint64(500) {
		rng := rand.New(rand.NewPCG(seed, 0))
		w, proof := randomLanding(rng)
		if refusals, err := w.check(proof); err != nil || len(refusals) > 0 {
			t.Fatalf("seed %d: the true proof is refused: %v, %v", seed, refusals, err)
		}
		for name, alter := range alterations {
			at := rng.IntN(len(proof))
			s := proof[at]
			s.Changes = slices.Clone(s.Changes)
			altered := slices.Concat(proof[:at], alter(s, &s.Changes[rng.IntN(len(s.Changes))]), proof[at+1:])
			if refusals, err := w.check(altered); err != nil || len(refusals) == 0 {
				t.Fatalf("seed %d, %s: passed, with %v\nproof   %v\naltered %v", seed, name, err, proof, altered)
			}
		}
	}
}

// alterations return what replaces a step. change is one of its changes.
var alterations = map[string]func(s landing.Step, change *landing.Change) []landing.Step{
	"step dropped":  func(landing.Step, *landing.Change) []landing.Step { return nil },
	"step repeated": func(s landing.Step, _ *landing.Change) []landing.Step { return []landing.Step{s, s} },
	"change dropped": func(s landing.Step, change *landing.Change) []landing.Step {
		id := change.Receipt
		s.Changes = slices.DeleteFunc(s.Changes, func(c landing.Change) bool { return c.Receipt == id })
		return []landing.Step{s}
	},
	"step at another path": func(s landing.Step, _ *landing.Change) []landing.Step {
		s.Path = otherPath(s.Path)
		return []landing.Step{s}
	},
	"step made a rename": func(s landing.Step, _ *landing.Change) []landing.Step {
		s.From = otherPath(s.Path)
		return []landing.Step{s}
	},
	"change of another path": alterChange(func(c *landing.Change) { c.Path = otherPath(c.Path) }),
	"rename made up":         alterChange(func(c *landing.Change) { c.Via = []artifact.ID{c.Receipt} }),
	"unapproved twin":        alterChange(func(c *landing.Change) { c.Receipt += " unapproved" }),
	"spent twin":             alterChange(func(c *landing.Change) { c.Receipt += " spent" }),
	"wider twin":             alterChange(func(c *landing.Change) { c.Receipt += " wider" }),
}

func alterChange(alter func(*landing.Change)) func(landing.Step, *landing.Change) []landing.Step {
	return func(s landing.Step, change *landing.Change) []landing.Step {
		alter(change)
		return []landing.Step{s}
	}
}

var somePaths = []artifact.Path{"a", "b", "c"}

func otherPath(path artifact.Path) artifact.Path {
	return somePaths[(slices.Index(somePaths, path)+1)%len(somePaths)]
}

// randomLanding makes a branch of receipts, a base that has moved on, and the proof.
// Each receipt has twins with the same change, which must not stand in for it.
func randomLanding(rng *rand.Rand) (*world, landing.Proof) {
	w := &world{base: tree{}, landed: tree{}, receipts: map[artifact.ID]receipt{}, spent: map[artifact.ID]bool{}}
	branch := tree{"a": "1 2 3 old", "b": "1 2 3 old", "c": "1 2 3 old"}
	maps.Copy(w.base, branch)
	var proof landing.Proof
	for n := range 1 + rng.IntN(6) {
		id, before := artifact.ID(fmt.Sprint("r", n)), maps.Clone(branch)
		for _, i := range rng.Perm(len(somePaths))[:1+rng.IntN(2)] {
			path, words := somePaths[i], strings.Fields(branch[somePaths[i]])
			words[rng.IntN(3)] = string(id)
			branch[path] = strings.Join(words, " ")
			if last := len(proof) - 1; last >= 0 && proof[last].Path == path && rng.IntN(2) == 0 {
				proof[last].Changes = append(proof[last].Changes, step(path, id).Changes...)
			} else {
				proof = append(proof, step(path, id))
			}
		}
		after, wider := maps.Clone(branch), maps.Clone(branch)
		wider["more"] = "x"
		w.receipts[id], w.receipts[id+" spent"], w.spent[id+" spent"] = receipt{"dev", before, after}, receipt{"dev", before, after}, true
		w.receipts[id+" unapproved"], w.receipts[id+" wider"] = receipt{"new", before, after}, receipt{"dev", before, wider}
	}
	for _, path := range somePaths {
		upstream := []string{"old", "new"}[rng.IntN(2)]
		w.base[path], w.landed[path] = strings.Replace(w.base[path], "old", upstream, 1), strings.Replace(branch[path], "old", upstream, 1)
	}
	return w, proof
}

func TestRenamesPairTheMostSimilar(t *testing.T) {
	w := &world{receipts: map[artifact.ID]receipt{"r": {
		before: tree{"dev.yml": "a b c dev", "prod.yml": "a b c prod", "x/LICENSE": "l", "y/LICENSE": "l", "gone": "g h i j"},
		after:  tree{"1.yml": "a b c prod", "2.yml": "a b z dev", "new/y/LICENSE": "l", "to/x/LICENSE": "l", "other": "g k l m"},
	}}}
	want := map[artifact.Path]artifact.Path{"prod.yml": "1.yml", "dev.yml": "2.yml", "x/LICENSE": "to/x/LICENSE", "y/LICENSE": "new/y/LICENSE"}
	if got, err := w.Renames("r"); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}
