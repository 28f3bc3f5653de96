package git

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os/exec"
	"sync"
)

// updater talks to one "git update-ref", which takes one transaction after
// another and holds no lock between them.
type updater struct {
	repo *Repo

	mu     sync.Mutex
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr *stderrHead
}

func (u *updater) start() error {
	cmd := u.repo.prepareDetached(call{
		args:   []string{"update-ref", "--stdin"},
		config: []string{"core.filesRefLockTimeout=500", "reftable.lockTimeout=500", "core.logAllRefUpdates=false"},
	})
	u.stderr = new(stderrHead)
	cmd.Stderr = u.stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return describe("update-ref", err, u.stderr)
	}
	u.cmd, u.stdin, u.stdout = cmd, stdin, bufio.NewReader(stdout)
	return nil
}

// stop returns why git ended, if it failed.
func (u *updater) stop() error {
	if u.cmd == nil {
		return nil
	}
	_ = u.stdin.Close()
	err := u.cmd.Wait()
	u.cmd = nil
	return describe("update-ref", err, u.stderr)
}

func (u *updater) close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	_ = u.stop()
}

// commit makes the updates of a script, all or none.
func (u *updater) commit(script string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	// One that has died while it was idle has been given nothing to do yet.
	if u.cmd == nil || !u.say("start\n", "start: ok\n") {
		_ = u.stop()
		if err := u.start(); err != nil {
			return err
		}
		if !u.say("start\n", "start: ok\n") {
			return cmp.Or(u.stop(), errNoAnswer)
		}
	}
	// With an explicit commit, input that a kill cuts short changes nothing.
	if !u.say(script+"commit\n", "commit: ok\n") {
		return cmp.Or(u.stop(), errNoAnswer)
	}
	return nil
}

var errNoAnswer = errors.New("git update-ref did not confirm the update")

func (u *updater) say(request, answer string) bool {
	if _, err := io.WriteString(u.stdin, request); err != nil {
		return false
	}
	got, _ := u.stdout.ReadString('\n')
	return got == answer
}

// RestartUpdater has later ref updates made by a process that starts now, and
// so inherits what this one holds now.
func (r *Repo) RestartUpdater() {
	u := r.updater
	u.mu.Lock()
	defer u.mu.Unlock()
	_ = u.stop()
	_ = u.start() // or the next update reports why not
}
