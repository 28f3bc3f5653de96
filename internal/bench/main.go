// Bench builds repositories, times the real binary and each baseline in turn,
// and prints medians, ratios and peak memory.
//
//	go run ./internal/bench [-only REGEXP] [-runs N] [-dir DIR]
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
)

// scenario is one row of the table.
type scenario struct {
	name     string
	baseline string
	target   float64 // the highest ratio that meets it
	// prepare builds what is needed, and returns one round. That runs the work
	// and the baseline once each, so that both meet the same conditions.
	prepare func(*lab) func() (work, baseline sample)

	targetMemoryRatio float64 // optional
	targetMemoryMB    float64 // optional
}

func main() {
	log.SetFlags(0)
	only := flag.String("only", "", "run the rows whose names match this `regexp`")
	runs := flag.Int("runs", 9, "rounds for each row, after one to warm up")
	dir := flag.String("dir", "", "keep the repositories in this `directory`, and reuse them")
	inside := flag.String("inside", "", "for its own use: time the gate, with the binary in this `directory`")
	flag.Parse()
	if *inside != "" {
		timeGate(newLab(*inside))
		return
	}
	if *dir == "" {
		*dir = must(os.MkdirTemp("", "neutron-bench-"))
		defer os.RemoveAll(*dir)
	}
	l := newLab(must(filepath.Abs(*dir)))
	build := exec.Command("go", "build", "-trimpath", "-o", l.program, "github.com/neutron/neutron/cmd/neutron")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())

	fmt.Printf("%s/%s, %d cores, %s, %s; medians of %d rounds\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), l.at(l.dir).git("version"), *runs)
	fmt.Println("| Work | Time | Peak | Baseline | Time | Ratio | Target | |\n|---|--:|--:|---|--:|--:|--:|---|")
	wanted := regexp.MustCompile(*only)
	for _, s := range slices.Concat(checkoutScenarios, historyScenarios) {
		if wanted.MatchString(s.name) {
			fmt.Println(s.measure(l, max(*runs, 1)))
		}
	}
	for _, line := range l.remarks {
		fmt.Printf("\n%s\n", line)
	}
}

func (s scenario) measure(l *lab, runs int) string {
	round := s.prepare(l)
	round()
	works, baselines := make([]sample, runs), make([]sample, runs)
	for i := range runs {
		works[i], baselines[i] = round()
	}
	work, baseline := median(works), median(baselines)
	ratio := work.seconds / baseline.seconds
	ratios, targets, met := fmt.Sprintf("%.3g×", ratio), fmt.Sprintf("%.3g×", s.target), ratio <= s.target
	if s.targetMemoryRatio > 0 {
		memory := work.peakMB / baseline.peakMB
		ratios, met = fmt.Sprintf("%s, memory %.2g×", ratios, memory), met && memory <= s.targetMemoryRatio
	}
	if s.targetMemoryMB > 0 {
		targets, met = fmt.Sprintf("%s, %.0f MB", targets, s.targetMemoryMB), met && work.peakMB < s.targetMemoryMB
	}
	return fmt.Sprintf("| %s | %.1f ms | %.0f MB | %s | %.1f ms | %s | %s | %s |",
		s.name, work.seconds*1000, work.peakMB, s.baseline, baseline.seconds*1000, ratios, targets, map[bool]string{true: "met", false: "missed"}[met])
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
