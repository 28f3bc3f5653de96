package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// raceWatch fails the tests if the race detector reports on any neutron that
// they start. An exit status would not tell: only a process that would have
// succeeded gets the detector's, and some are killed or never waited for.
type raceWatch struct{ m *testing.M }

func (w raceWatch) Run() int {
	dir, err := os.MkdirTemp("", "races")
	if err == nil {
		defer os.RemoveAll(dir)
		// By default each process also sleeps for a second as it exits.
		err = os.Setenv("GORACE", fmt.Sprintf(`%s atexit_sleep_ms=0 log_path="%s"`, os.Getenv("GORACE"), filepath.Join(dir, "report")))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	status := w.m.Run()
	reports, _ := os.ReadDir(dir)
	for _, report := range reports {
		text, _ := os.ReadFile(filepath.Join(dir, report.Name()))
		fmt.Printf("--- FAIL: a process that the tests started\n%s", text)
		status = 1
	}
	return status
}
