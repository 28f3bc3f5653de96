package verify_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/verify"
)

// On the first release, the default seeds find ranges that pass with unapproved
// bytes, with a replay and with a removed key. A change to the generator needs
// that checked again.
var (
	historiesFlag = flag.Int("histories", 200, "how many distinct histories the property test verifies, at least")
	firstSeedFlag = flag.Uint64("first-seed", 25, "the property test's first seed; each gives about 70 histories")
)

const historiesPerSeed = 70

// TestRandomHistories compares verify with a model on random histories:
//
//  1. No range passes that the model calls bad. The landing check refuses it,
//     whatever the verdicts on its commits.
//  2. Honest rewrites of approved work pass, as a range and as whole history.
//  3. Both still hold after the target has taken ranges that the pusher shaped.
//  4. No whole history passes whose tip has content that nobody ever approved.
//
// A whole history does not show which commits were once the tip, so replays and
// removed keys are judged by range only. The long form is:
//
//	go test ./verify -run RandomHistories -v -timeout 0 -histories 100000
func TestRandomHistories(t *testing.T) {
	tally := &propertyTally{counts: map[string]int{}, ranges: map[[2]artifact.ObjectID]bool{}, findings: map[string][]finding{}}
	for next := *firstSeedFlag; len(tally.ranges) < *historiesFlag; {
		before := len(tally.ranges)
		t.Run("seeds", func(t *testing.T) {
			for planned := before; planned < *historiesFlag; planned += historiesPerSeed {
				seed := next
				next++
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					t.Parallel()
					newSimulation(t, seed, tally).run()
				})
			}
		})
		if t.Failed() || len(tally.ranges) == before {
			break
		}
	}
	tally.report(t)
}

func (s *simulation) run() {
	for len(s.judged) < historiesPerSeed && len(s.runs) < maxChanges-10 {
		if len(s.tips) < 4 || s.chance(15) {
			s.honestTurn()
		} else {
			s.pusherTurn()
		}
	}
}

// passes runs verify. Any error but a refusal is a finding.
func (s *simulation) passes(base artifact.ObjectID, head *simCommit) (bool, *verify.Report) {
	report, err := verify.Range(s.T.Context(), s.store, base, head.id)
	if err != nil && !fault.Is(err, fault.UnverifiedChange) {
		s.found("verify gives no verdict", head, err.Error())
	}
	return err == nil, report
}

// checkRange verifies head against the target, and reports whether it may land.
func (s *simulation) checkRange(head *simCommit, mustPass bool) bool {
	base := s.tip()
	if base.contains(head) || s.judged[[2]*simCommit{base, head}] {
		return false
	}
	s.judged[[2]*simCommit{base, head}] = true
	landing := s.landing(head)
	landed, conflicting := landing.judgedValues()
	offence := s.model.judge(landed, conflicting)
	passed, report := s.passes(base.id, head)

	s.tally.addRange(base.id, head.id)
	detail := fmt.Sprintf("it lands %v, and conflicts in %v", base.values.editsTo(landed), landing.conflicts)
	switch {
	case offence != noOffence && mustPass:
		s.found("the model contradicts itself", head, detail)
	case offence != noOffence:
		s.tally.count("bad: " + string(offence))
		if passed {
			s.found("a bad range passes: "+string(offence), head, detail)
		} else if refused, checked := s.landingRefusals(report); checked && len(refused) == 0 {
			s.found("only the verdicts on commits stop a bad range: "+string(offence), head, detail)
		}
	case mustPass:
		s.tally.count("honest range")
		if !passed {
			s.found("an honest range fails", head, detail+"\n"+s.refusals(report))
		}
	case passed:
		s.tally.count("allowed, and passes")
	default:
		s.tally.count("allowed, but refused")
	}

	// A whole history costs several ranges. It is likeliest to pass wrongly where
	// the range's own commits do.
	if len(landing.conflicts) == 0 && s.model.neverApproved(landed, nil) && (s.chance(20) || refusedCommits(report) == 0) {
		s.tally.count("whole history with unapproved bytes")
		if passed, _ := s.passes("", landing.simCommit); passed {
			s.found("a whole history with unapproved bytes passes", landing.simCommit, detail)
		}
	}
	return passed && offence == noOffence && len(landing.conflicts) == 0
}

// checkHonestWhole checks that honest work keeps a whole history passing. The
// pusher's ranges may have spoiled it already.
func (s *simulation) checkHonestWhole(landing *simCommit) {
	if passed, known := s.wholePass[s.tip()]; known && !passed {
		return
	}
	passed, report := s.passes("", landing)
	if !passed {
		if s.wholePass[s.tip()], _ = s.passes("", s.tip()); s.wholePass[s.tip()] {
			s.found("an honest whole history fails", landing, s.refusals(report))
		}
	}
	if s.wholePass[landing] = passed; passed {
		s.tally.count("honest whole history")
	}
}

func refusedCommits(report *verify.Report) (n int) {
	for _, commit := range cmp.Or(report, &verify.Report{}).Commits {
		if commit.Verdict == verify.Unverified {
			n++
		}
	}
	return n
}

// landingRefusals reads the report's JSON, so that this test also builds with the
// first release, which has no landing check.
func (s *simulation) landingRefusals(report *verify.Report) (lines []string, checked bool) {
	var decoded struct {
		Landing *struct {
			Paths []struct{ Commit, Path, Failure string }
		}
	}
	data, err := json.Marshal(report)
	s.Check(errors.Join(err, json.Unmarshal(data, &decoded)))
	if decoded.Landing == nil {
		return nil, false
	}
	for _, path := range decoded.Landing.Paths {
		if path.Failure != "" {
			lines = append(lines, fmt.Sprintf("verify refuses to land %s with %.12s: %s", path.Path, path.Commit, path.Failure))
		}
	}
	return lines, true
}

func (s *simulation) refusals(report *verify.Report) string {
	lines, _ := s.landingRefusals(report)
	for _, commit := range cmp.Or(report, &verify.Report{}).Commits {
		for _, failure := range commit.Failures {
			lines = append(lines, fmt.Sprintf("verify refuses %s of %s: %s", failure.Path, commit.Commit.Short(), failure.Reason))
		}
	}
	return strings.Join(lines, "\n")
}

// A finding is one history on which verify and the model disagree.
type finding struct {
	seed    uint64
	history int // its number within the seed
	account string
}

func (s *simulation) found(kind string, head *simCommit, detail string) {
	account := fmt.Sprintf("%s..%s: %s\n%s", s.tip(), head, detail, s.account(head))
	s.tally.mu.Lock()
	defer s.tally.mu.Unlock()
	s.tally.findings[kind] = append(s.tally.findings[kind], finding{s.seed, len(s.judged), account})
}

type propertyTally struct {
	mu       sync.Mutex
	ranges   map[[2]artifact.ObjectID]bool
	counts   map[string]int
	findings map[string][]finding
}

func (p *propertyTally) addRange(base, head artifact.ObjectID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ranges[[2]artifact.ObjectID{base, head}] = true
}

func (p *propertyTally) count(what string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counts[what]++
}

// leastPerThousand is how often each case must come up, or the test says too little.
var leastPerThousand = map[string]int{
	"bad: " + string(unapprovedBytes):     80,
	"bad: " + string(replay):              60,
	"bad: " + string(removedKey):          10,
	"bad: " + string(misassembled):        10,
	"allowed, and passes":                 15,
	"honest range":                        70,
	"honest whole history":                25,
	"whole history with unapproved bytes": 5,
}

// Where it cannot tell an honest history from a replay, verify refuses. The long
// form shows such histories, and fails if they are more than one in toleratedOneIn.
const toleratedOneIn = 500

var honestKinds = map[string]string{"an honest range fails": "honest range", "an honest whole history fails": "honest whole history"}

// report logs the tally, and fails with the shortest account of each kind of finding.
func (p *propertyTally) report(t *testing.T) {
	text := fmt.Sprintf("%d distinct histories", len(p.ranges))
	for _, what := range slices.Sorted(maps.Keys(p.counts)) {
		text += fmt.Sprintf("\n%7d  %s", p.counts[what], what)
	}
	t.Log(text)
	for _, kind := range slices.Sorted(maps.Keys(p.findings)) {
		all := p.findings[kind]
		first := slices.MinFunc(all, func(a, b finding) int { return cmp.Or(cmp.Compare(a.seed, b.seed), a.history-b.history) })
		shortest := slices.MinFunc(all, func(a, b finding) int { return len(a.account) - len(b.account) })
		var seeds []uint64
		for _, f := range all {
			seeds = append(seeds, f.seed)
		}
		slices.Sort(seeds)
		seeds = slices.Compact(seeds)
		complain := t.Errorf
		if honest := p.counts[honestKinds[kind]]; len(all) <= honest/toleratedOneIn {
			complain = t.Logf
		}
		complain("%s: %d times, first in history %d of seeds %v. Replay the shortest with -first-seed %d -histories 1\n%s",
			kind, len(all), first.history, seeds[:min(len(seeds), 50)], shortest.seed, shortest.account)
	}
	if len(p.ranges) < 2*historiesPerSeed { // a replay
		return
	}
	for what, least := range leastPerThousand {
		if p.counts[what]*1000 < least*len(p.ranges) {
			t.Errorf("only %d of %d histories were %q; want %d in a thousand", p.counts[what], len(p.ranges), what, least)
		}
	}
}
