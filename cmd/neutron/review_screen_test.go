//go:build unix

package main

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"github.com/neutron/neutron/internal/dev/testrepo"
)

// reviewScreen is "neutron review" in a pseudo-terminal, seen through a terminal emulator.
type reviewScreen struct {
	*testrepo.Repo
	cmd   *exec.Cmd
	tty   *os.File
	ended chan struct{}

	mu       sync.Mutex
	emulator *vt.Emulator
	raw      strings.Builder
}

func startReview(r *testrepo.Repo, args ...string) *reviewScreen {
	r.T.Helper()
	s := &reviewScreen{Repo: r, cmd: r.Command("neutron", append([]string{"review"}, args...)...), emulator: vt.NewEmulator(80, 24), ended: make(chan struct{})}
	s.cmd.Env = slices.Concat([]string{"TERM=xterm-256color"}, s.cmd.Env)
	var err error
	s.tty, err = pty.StartWithSize(s.cmd, &pty.Winsize{Rows: 24, Cols: 80})
	r.Check(err)
	go func() { // the emulator's answers to queries
		_, _ = io.Copy(s.tty, s.emulator)
		_, _ = io.Copy(io.Discard, s.emulator)
	}()
	go func() {
		defer close(s.ended)
		_, _ = io.Copy(s, s.tty)
		_ = s.cmd.Wait()
	}()
	r.T.Cleanup(func() {
		_ = s.cmd.Process.Signal(syscall.SIGKILL)
		<-s.ended
		if _, report, found := strings.Cut(s.written(), "DATA RACE"); found { // a killed process has no exit status to say so
			r.T.Errorf("data race:%s", report)
		}
		s.tty.Close()
		s.emulator.InputPipe().(io.Closer).Close()
	})
	return s
}

func (s *reviewScreen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.raw.Write(p)
	return s.emulator.Write(p)
}

func (s *reviewScreen) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.emulator.String()
}

func (s *reviewScreen) written() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.raw.String()
}

// see waits until the screen has all the words, and none that start with "!".
func (s *reviewScreen) see(words ...string) *reviewScreen {
	s.T.Helper()
	for _, word := range words { // one by one first, so that a failure names the word
		s.until(word, func(screen string) bool { return word[0] == '!' || strings.Contains(screen, word) })
	}
	s.until(strings.Join(words, ", "), func(screen string) bool {
		return !slices.ContainsFunc(words, func(word string) bool {
			word, absent := strings.CutPrefix(word, "!")
			return strings.Contains(screen, word) == absent
		})
	})
	return s
}

func (s *reviewScreen) until(what string, holds func(screen string) bool) {
	s.T.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(s.text()); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.T.Fatalf("waited in vain for %q:\n%s", what, s.text())
		}
	}
}

func (s *reviewScreen) press(keys string) *reviewScreen {
	s.T.Helper()
	_, err := s.tty.WriteString(keys)
	s.Check(err)
	return s
}

func (s *reviewScreen) resize(width, height int) *reviewScreen {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.emulator.Resize(width, height)
	s.Check(pty.Setsize(s.tty, &pty.Winsize{Rows: uint16(height), Cols: uint16(width)}))
	return s
}

// exits waits for the end, after which the terminal must be on its own screen again.
func (s *reviewScreen) exits(status int) *reviewScreen {
	s.T.Helper()
	select {
	case <-s.ended:
	case <-time.After(time.Minute):
		s.T.Fatalf("it did not end:\n%s", s.text())
	}
	if got := s.cmd.ProcessState.ExitCode(); got != status || s.emulator.IsAltScreen() {
		s.T.Fatalf("exit status %d, want %d; alternate screen: %v\n%s", got, status, s.emulator.IsAltScreen(), s.text())
	}
	return s
}
