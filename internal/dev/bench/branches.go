package main

import (
	"fmt"
	"strings"

	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/verify"
)

// In these histories every commit edits one line of the same file.
const (
	busyFile  = "versions.txt"
	busyLines = 1_000
)

func busyText() string {
	var text strings.Builder
	for line := range busyLines {
		text.WriteString(fileLine(0, line))
	}
	return text.String()
}

func withLine(text string, line int, content string) string {
	lines := strings.Split(text, "\n")
	lines[line] = content
	return strings.Join(lines, "\n")
}

func branchScenarios() []scenario {
	var rows []scenario
	for _, shape := range []branchShape{{"in-turn", "each from the tip", false}, {"at-once", "all from one commit", true}} {
		for _, form := range []struct {
			words string
			whole bool
		}{{"range", false}, {"whole history", true}} {
			// With its merge, a branch is three commits.
			timed := func(p place, steps, commits int, verdicts ...verify.Verdict) sample {
				if form.whole {
					return p.verifyPassing("HEAD", commits, verdicts...)
				}
				return p.verifyPassing(fmt.Sprintf("HEAD~%d..HEAD", steps), commits, verdicts...)
			}
			merged := func(l *lab, branches int) func() sample {
				p := l.branches(branches, shape)
				return func() sample { return timed(p, branches, 3*branches, approvedOrMerged...) }
			}
			name := fmt.Sprintf("`verify` 100 attested branches, %s, %s", shape.words, form.words)
			rows = append(rows,
				scenario{name: name, baseline: "10 branches", target: 12, prepare: func(l *lab) func() (sample, sample) {
					many, few := merged(l, 100), merged(l, 10)
					return func() (sample, sample) { return many(), few() }
				}},
				scenario{name: name, baseline: "300 plain commits", target: 3, prepare: func(l *lab) func() (sample, sample) {
					many, plain := merged(l, 100), l.plainCommits(300)
					return func() (sample, sample) { return many(), timed(plain, 300, 300, verify.Verified) }
				}})
		}
	}
	return rows
}

type branchShape struct {
	name, words string
	oneFork     bool // every branch starts at the first commit, and not at main's tip
}

// branches returns a history of two-commit branches, each attested and merged.
// No two of them edit the same line, or lines next to each other.
func (l *lab) branches(branches int, shape branchShape) place {
	return l.repository(fmt.Sprintf("branches-%d-%s", branches, shape.name), func(p place) {
		fork := p.startBusyFile()
		for n := range branches {
			if !shape.oneFork {
				fork = "main"
			}
			p.git("switch", "--quiet", "--detach", fork)
			p.commitLine(10*n, fmt.Sprint("Begin change ", n))
			p.commitLine(10*n+5, fmt.Sprint("Finish change ", n))
			branch := p.git("rev-parse", "HEAD")
			p.git("switch", "--quiet", "main")
			p.attest("main.." + branch)
			p.git("merge", "--quiet", "--no-ff", "--message", fmt.Sprint("Merge change ", n), branch)
		}
		p.pack()
	})
}

// plainCommits returns a line of commits, each with the receipt of an apply.
func (l *lab) plainCommits(commits int) place {
	return l.repository(fmt.Sprintf("plain-%d", commits), func(p place) {
		p.landChanges(files{busyFile: busyText()}, commits, func(a *author, n int) files {
			return files{busyFile: withLine(a.files[busyFile], 3*n%busyLines, fmt.Sprint("Change ", n))}
		})
	})
}

var bumpScenarios = []scenario{
	bumpScenario("`verify` a branch one commit behind, 600 attested bumps", "behind"),
	bumpScenario("`verify` its rebase, 600 attested bumps", "rebased"),
}

func bumpScenario(name, branch string) scenario {
	return scenario{name: name, baseline: "60 bumps", targetProcesses: 20, prepare: func(l *lab) func() (sample, sample) {
		counted := func(p place) func() sample {
			timed := func(p place) sample { return p.verifyPassing("main.."+branch, 1, approved...) }
			processes := p.countGit(func(p place) { timed(p) })
			return func() sample {
				s := timed(p)
				s.processes = processes
				return s
			}
		}
		long, short := l.bumps(600), l.bumps(60)
		many, few := counted(long), counted(short)
		return func() (sample, sample) { return many(), few() }
	}}
}

// bumps returns a history whose commits are attested one by one, and each raise
// the version on one of 20 lines. The attested branch "behind" edits another
// line and lacks the last bump. "rebased" is its rebase, which is also its squash.
func (l *lab) bumps(bumps int) place {
	return l.repository(fmt.Sprintf("bumps-%d", bumps), func(p place) {
		p.startBusyFile()
		for n := range bumps {
			p.commitLine(n%20*5, fmt.Sprintf("Bump dependency %d to version %d", n%20, n/20+1))
			p.attest("HEAD")
		}
		p.git("switch", "--quiet", "--create", "behind", "main~1")
		p.commitLine(busyLines/2, "Change one line")
		p.attest("main..behind")
		p.git("switch", "--quiet", "--create", "rebased")
		p.git("rebase", "--quiet", "main")
		p.git("switch", "--quiet", "main")
		p.pack()
	})
}

// startBusyFile makes the first commit, and returns its id.
func (p place) startBusyFile() string {
	p.write(string(verify.PolicyPath), testrepo.Policy(""))
	p.write(busyFile, busyText())
	p.git("add", "--all")
	p.git("commit", "--quiet", "--message", "Start")
	return p.git("rev-parse", "HEAD")
}

// commitLine puts the message on a line of the file, and commits that.
func (p place) commitLine(line int, message string) {
	p.write(busyFile, withLine(p.git("show", "HEAD:"+busyFile)+"\n", line, message))
	p.git("commit", "--quiet", "--all", "--message", message)
}

func (p place) attest(commits string) { p.neutron("attest", "--yes", commits) }
