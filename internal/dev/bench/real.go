package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/bench/replay"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

const (
	remergeDiff  = "`git log --remerge-diff`"
	countCommits = "`git rev-list --count HEAD`"
)

var realScenarios = []scenario{
	{name: "`verify` 400 real commits, only the last 48 attested: fails", baseline: remergeDiff, target: 3, needsHistory: true, prepare: func(l *lab) func() (sample, sample) {
		r := l.realRange(false)
		l.remarks = append(l.remarks, r.describe())
		return func() (sample, sample) { return r.verifyFailing(), r.remerge() }
	}},
	{name: "`verify` 400 real commits, the earlier ones attested too: passes", baseline: remergeDiff, target: 3, needsHistory: true, prepare: func(l *lab) func() (sample, sample) {
		r := l.realRange(true)
		commits, verdicts := r.count("base..main"), append([]verify.Verdict{verify.Ungoverned}, approvedOrMerged...)
		return func() (sample, sample) { return r.verifyPassing("base..main", commits, verdicts...), r.remerge() }
	}},
	{name: "`verify HEAD` just after `init`, real history", baseline: countCommits, target: 3, targetMemoryMB: 100, needsHistory: true, prepare: func(l *lab) func() (sample, sample) {
		p := l.justAdopted()
		l.remarks = append(l.remarks, fmt.Sprintf("The real history has %d commits before `init`.", p.count("HEAD~1")))
		root := string(verify.RootOfTrust) + " " + p.git("rev-parse", "HEAD")[:12]
		return func() (sample, sample) {
			s := p.neutron("verify", "HEAD")
			if strings.Count(s.output, string(verify.RootOfTrust)) != 1 || !strings.Contains(s.output, root) {
				log.Panicf("verify does not give HEAD as the one root of trust:\n%.1000s", s.output)
			}
			return s, p.time("git", "rev-list", "--count", "HEAD")
		}
	}},
	{name: "`gc` after `init` and two attestations, real history", baseline: countCommits, target: 3, targetMemoryMB: 100, needsHistory: true, prepare: func(l *lab) func() (sample, sample) {
		adopted := l.justAdopted()
		p := l.at(adopted.dir + "-scratch")
		check(os.RemoveAll(p.dir))
		adopted.git("clone", "--quiet", "--template=", "--config", "neutron.autogc=false", ".", p.dir)
		p.git("config", "--remove-section", "remote.origin")
		// With no payload, gc has no reason to read the history. One that never
		// lands must stay, and each round lands one that must go.
		p.attestNewFile()
		p.git("reset", "--quiet", "--hard", "HEAD~1")
		return func() (sample, sample) {
			landed := p.attestNewFile()
			s := p.neutron("gc", "--json")
			var report refs.GCReport
			check(json.Unmarshal([]byte(s.output), &report))
			if !slices.Equal(report.Payloads, []artifact.ID{landed}) {
				log.Panicf("gc should drop the payload of %s alone: %s", landed.Short(), s.output)
			}
			return s, p.time("git", "rev-list", "--count", "HEAD")
		}
	}},
}

// attestNewFile commits a file that history has never held, and attests it.
func (p place) attestNewFile() artifact.ID {
	name := fmt.Sprint("new-", record.Random())
	p.write(name, name+"\n")
	p.git("add", name)
	p.git("commit", "--quiet", "--message", "Add a file")
	var attested struct{ ID artifact.ID }
	check(json.Unmarshal([]byte(p.neutron("attest", "--json", "--yes", "HEAD").output), &attested))
	return attested.ID
}

// fromSource returns a repository that is built on a clone of the real history,
// whose tip is the branch "source". In the end it has its own copy of the
// objects, as a user's clone has: neutron reads borrowed ones through git. Like
// a fresh clone, it has no commit-graph file.
func (l *lab) fromSource(name string, build func(place)) place {
	tip := l.at(l.source).git("rev-parse", "--short=12", "HEAD")
	return l.repository(name+"-"+tip, func(p place) {
		check(os.RemoveAll(filepath.Join(p.dir, ".git")))
		p.git("clone", "--quiet", "--shared", "--bare", "--single-branch", "--no-tags", "--template=", l.source, ".git")
		p.git("config", "core.bare", "false")
		p.git("config", "neutron.autogc", "false")
		p.git("config", "--remove-section", "remote.origin")
		p.git("branch", "--move", "source")
		p.git("symbolic-ref", "HEAD", "refs/heads/main")
		build(p)
		p.git("repack", "-a", "-d", "--quiet")
		p.git("pack-refs", "--all")
		check(os.Remove(filepath.Join(p.dir, ".git", "objects", "info", "alternates")))
	})
}

// justAdopted returns the real history with one more commit, from 'neutron init'.
func (l *lab) justAdopted() place {
	return l.fromSource("adopted", func(p place) {
		p.git("reset", "--quiet", "--hard", "source")
		p.neutron("init")
	})
}

// realRange is the end of the real history, with a policy in its trees. The
// range is base..main, and tail..main is attested as one change.
type realRange struct{ place }

// realRange attests each first-parent step before the tail too, if it is to pass.
func (l *lab) realRange(passing bool) realRange {
	name := map[bool]string{true: "real-passing", false: "real-failing"}[passing]
	return realRange{l.fromSource(name, func(p place) {
		steps := p.stepsHolding("source", 400)
		replay.WithPolicy(func(stdin string, args ...string) string {
			fed := p
			fed.stdin = stdin
			return fed.git(args...)
		}, "main", fmt.Sprint("source~", steps), "source", testrepo.Policy(""))
		p.git("reset", "--quiet", "--hard")
		p.git("branch", "base", fmt.Sprint("main~", steps))
		p.git("branch", "tail", fmt.Sprint("main~", p.stepsHolding("main", 48)))
		if passing {
			for step := range strings.Lines(p.git("rev-list", "--first-parent", "--parents", "--reverse", "base..tail")) {
				ids := strings.Fields(step)
				p.attestStep(ids[0], ids[1:])
			}
		}
		p.attest("tail..main")
	})}
}

// attestStep attests the branch of a clean merge, as its review would. Any other
// commit, and a merge with several fork points, is attested against its first parent.
func (p place) attestStep(commit string, parents []string) {
	tree := p.git("rev-parse", commit+"^{tree}")
	if len(parents) == 2 && strings.Count(p.git("rev-parse", parents[0]+"..."+parents[1]), "^") == 1 {
		merged, status := p.timeUpTo(1, "git", "merge-tree", "--write-tree", "--allow-unrelated-histories", parents[0], parents[1])
		if status == 0 && merged.output == tree {
			commit = parents[0] + ".." + parents[1]
		}
	}
	if tree != p.git("rev-parse", parents[0]+"^{tree}") {
		p.attest(commit)
	}
}

// stepsHolding returns the fewest first-parent steps back from tip that bring
// in at least so many commits.
func (p place) stepsHolding(tip string, commits int) int {
	steps := 1
	for p.count(fmt.Sprintf("%s~%d..%[1]s", tip, steps)) < commits {
		steps++
	}
	return steps
}

func (p place) count(args ...string) int {
	return must(strconv.Atoi(p.git(append([]string{"rev-list", "--count"}, args...)...)))
}

func (r realRange) describe() string {
	return fmt.Sprintf("The real range ends at %s and has %d commits, of which %d are merges. The last %d are attested as one change.",
		r.git("rev-parse", "--short", "source"), r.count("base..main"), r.count("--merges", "base..main"), r.count("tail..main"))
}

func (r realRange) remerge() sample {
	s := r.time("git", "log", "--remerge-diff", "base..main")
	s.output = ""
	return s
}

// verifyFailing expects each plain commit before the tail to fail, and the tail
// to pass. The tip may go either way, since it bears the verdict on what lands.
func (r realRange) verifyFailing() sample {
	s, reports := r.timeVerify("base..main", false)
	if commits := r.count("base..main"); len(reports) != commits {
		log.Panicf("verify judged %d commits in %s, not %d", len(reports), r.dir, commits)
	}
	// The path leaves out the commits that change nothing.
	unapproved := strings.Fields(r.git("rev-list", "--no-merges", "--full-history", "base..tail", "--", "."))
	tail := strings.Fields(r.git("rev-list", "tail..main"))
	for _, report := range reports {
		switch id := string(report.Commit); {
		case slices.Contains(unapproved, id):
			r.expect(report, verify.Unverified)
		case slices.Contains(tail[1:], id):
			r.expect(report, append([]verify.Verdict{verify.Ungoverned}, approvedOrMerged...)...)
		}
	}
	return s
}
