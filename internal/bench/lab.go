package main

import (
	"bytes"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/internal/testrepo"
)

// lab is a directory with a home, the binary and the repositories.
type lab struct {
	dir     string
	program string
	env     []string
	remarks []string // figures that are no row of the table
}

func newLab(dir string) *lab {
	env := must(testrepo.Home(filepath.Join(dir, "home")))
	return &lab{dir: dir, program: filepath.Join(dir, "neutron"), env: append(env, "PATH="+os.Getenv("PATH"))}
}

// repository returns the named repository, and builds it unless it is there.
func (l *lab) repository(name string, build func(place)) place {
	p := l.at(filepath.Join(l.dir, name))
	done := p.dir + ".built"
	if _, err := os.Stat(done); err != nil {
		log.Printf("building %s", name)
		check(os.RemoveAll(p.dir))
		check(os.MkdirAll(p.dir, 0o777))
		p.git("init", "--quiet", "--template=")
		p.git("config", "neutron.autogc", "false")
		build(p)
		check(os.WriteFile(done, nil, 0o666))
	}
	return p
}

// place is a directory in which programs run.
type place struct {
	*lab
	dir   string
	stdin string
}

func (l *lab) at(dir string) place { return place{lab: l, dir: dir} }

// sample is one run of a program.
type sample struct {
	seconds float64
	peakMB  float64 // of the largest single process, children included
	output  string
}

// time runs a program, which must succeed.
func (p place) time(program string, args ...string) sample {
	cmd := exec.Command(program, args...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = p.dir, p.env, strings.NewReader(p.stdin), &stdout, &stderr
	forgetPeak()
	began := time.Now()
	if err := cmd.Run(); err != nil {
		log.Panicf("%s %.200q in %s: %v\n%s", program, args, p.dir, err, &stderr)
	}
	return sample{time.Since(began).Seconds(), peakMB(cmd.ProcessState), strings.TrimSpace(stdout.String())}
}

func (p place) git(args ...string) string     { return p.time("git", args...).output }
func (p place) neutron(args ...string) sample { return p.time(p.program, args...) }

func (p place) write(name, content string) {
	file := filepath.Join(p.dir, name)
	check(os.MkdirAll(filepath.Dir(file), 0o777))
	check(os.WriteFile(file, []byte(content), 0o666))
}

func median(samples []sample) sample {
	middle := func(of func(sample) float64) float64 {
		values := make([]float64, len(samples))
		for i, s := range samples {
			values[i] = of(s)
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	return sample{seconds: middle(func(s sample) float64 { return s.seconds }), peakMB: middle(func(s sample) float64 { return s.peakMB })}
}
