package verify_test

import (
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
)

// A simulation is one repository of the property test, in which maintainers and
// a pusher take turns. Its seed decides all that they do.
type simulation struct {
	*project
	rng   *rand.Rand
	seed  uint64
	model *landingModel
	tally *propertyTally

	commits   []*simCommit
	runs      []*signedRun // one for each of the model's changes
	tips      []*simCommit // of the target branch, oldest first
	merges    map[string]simMerge
	judged    map[[2]*simCommit]bool // base and head
	wholePass map[*simCommit]bool
	values    int // how many have been made up
}

type simCommit struct {
	number  int
	id      artifact.ObjectID
	how     string
	parents []*simCommit
	history big.Int // a bit for the number of each commit that it contains
	tree    files
	values  slotValues
}

func (c *simCommit) String() string { return fmt.Sprint("#", c.number) }

func (c *simCommit) contains(other *simCommit) bool { return c.history.Bit(other.number) == 1 }

// A signedRun is a signed change with the commits that first made it.
type signedRun struct {
	*signedChange
	attested bool
	base     *simCommit
	commits  []*simCommit
}

func (r *signedRun) head() *simCommit { return r.commits[len(r.commits)-1] }

type simMerge struct {
	*simCommit
	conflicts []artifact.Path
}

func newSimulation(t *testing.T, seed uint64, tally *propertyTally) *simulation {
	s := &simulation{
		project: newProject(t, firstValues().text(policyFile)),
		rng:     rand.New(rand.NewPCG(seed, 0)), seed: seed, model: newLandingModel(), tally: tally,
		merges: map[string]simMerge{}, judged: map[[2]*simCommit]bool{}, wholePass: map[*simCommit]bool{},
	}
	s.writeHastily()
	s.tips = []*simCommit{s.commitTree("root", firstValues().tree())}
	return s
}

func (s *simulation) tip() *simCommit { return s.tips[len(s.tips)-1] }

func (s *simulation) chance(percent int) bool { return s.rng.IntN(100) < percent }

func oneOf[T any](s *simulation, choices []T) T { return choices[s.rng.IntN(len(choices))] }

func (s *simulation) newValue(prefix string) string {
	s.values++
	return fmt.Sprint(prefix, s.values)
}

func (s *simulation) add(id artifact.ObjectID, how string, tree files, parents []*simCommit) *simCommit {
	c := &simCommit{number: len(s.commits), id: id, how: how, parents: parents, tree: tree, values: valuesOf(tree)}
	c.history.SetBit(&c.history, c.number, 1)
	for _, parent := range parents {
		c.history.Or(&c.history, &parent.history)
	}
	s.commits = append(s.commits, c)
	return c
}

func idsOf(commits []*simCommit) (ids []artifact.ObjectID) {
	for _, c := range commits {
		ids = append(ids, c.id)
	}
	return ids
}

func (s *simulation) commitTree(how string, tree files, parents ...*simCommit) *simCommit {
	tree = maps.Clone(tree)
	maps.DeleteFunc(tree, func(_ artifact.Path, text string) bool { return text == "" })
	return s.add(s.commitOn(tree, idsOf(parents)...), how, tree, parents)
}

// commitEdits makes the edits on top of parent, whatever values they find there.
func (s *simulation) commitEdits(how string, parent *simCommit, edits ...slotEdit) *simCommit {
	values, _ := parent.values.with(edits...)
	return s.commitTree(how, values.tree(), parent)
}

// gitMerge has git merge the commits.
func (s *simulation) gitMerge(parents ...*simCommit) simMerge {
	key := fmt.Sprint(parents)
	if _, known := s.merges[key]; !known {
		id, conflicts := s.tryMerge(idsOf(parents)...)
		s.merges[key] = simMerge{s.add(id, "merge", s.filesAt(id), parents), conflicts}
	}
	return s.merges[key]
}

// landing returns the commit that the target would be at if it took head.
func (s *simulation) landing(head *simCommit) simMerge {
	if head.contains(s.tip()) {
		return simMerge{simCommit: head}
	}
	return s.gitMerge(s.tip(), head)
}

// judgedValues returns a merge's values, and the files that conflict in it.
func (m simMerge) judgedValues() (values slotValues, conflicting []string) {
	rest := maps.Clone(m.tree)
	for _, path := range m.conflicts {
		for _, c := range append([]*simCommit{m.simCommit}, m.parents...) {
			if file, _ := slotsIn(c.tree[path]); file != "" {
				conflicting = append(conflicting, file)
			}
		}
		delete(rest, path)
	}
	return valuesOf(rest), conflicting
}

// signRun records a receipt for the commits on top of base, and tells the model.
// They must change something.
func (s *simulation) signRun(signer testrepo.Key, attested bool, base *simCommit, commits ...*simCommit) *signedRun {
	run := &signedRun{attested: attested, base: base, commits: commits}
	run.signedChange = s.model.sign(signer, base.values, run.head().values)
	if attested {
		s.attest(base.id, run.head().id, signer)
	} else {
		after := files{}
		for path := range base.tree {
			after[path] = ""
		}
		a := s.propose(base.tree, after.with(run.head().tree))
		s.record(a, base.id, testrepo.Developer, s.approve(a, signer))
	}
	s.runs = append(s.runs, run)
	return run
}

// land moves the target to a commit whose tree the model allows.
func (s *simulation) land(c *simCommit) {
	s.model.land(c.values)
	s.tips = append(s.tips, c)
}

// account describes the target's history and head's, and the signed changes.
func (s *simulation) account(head *simCommit) string {
	var text strings.Builder
	fmt.Fprintf(&text, "the target has stood at %v; the commits, with their edits from the first parent:\n", s.tips)
	for _, c := range s.commits[1:] {
		if !head.contains(c) && !s.tip().contains(c) {
			continue
		}
		place := "target"
		if !s.tip().contains(c) {
			place = "range"
		}
		fmt.Fprintf(&text, "  %-6s %-4s %s %s on %v %v\n", place, c, c.id.Short(), c.how, c.parents, c.parents[0].values.editsTo(c.values))
	}
	text.WriteString("the signed changes:\n")
	for _, run := range s.runs {
		verb, spent := "approved", ""
		if run.attested {
			verb = "attested"
		}
		if !slices.ContainsFunc(s.model.spent, func(set changeSet) bool { return set&run.id == 0 }) {
			spent = ", spent"
		}
		fmt.Fprintf(&text, "  %s..%s %v %s by %s%s\n", run.base, run.head(), run.edits, verb, run.signer, spent)
	}
	return text.String()
}
