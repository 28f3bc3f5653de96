package git

import (
	"cmp"
	"errors"
	"io"
	"sync"
)

// updater talks to one "git update-ref", which takes one transaction after
// another and holds no lock between them.
type updater struct {
	repo *Repo

	mu  sync.Mutex
	git *coprocess // nil unless it runs
}

func (u *updater) restart() (err error) {
	_ = u.stop()
	u.git, err = u.repo.startCoprocess(call{
		args:   []string{"update-ref", "--stdin"},
		config: []string{"core.filesRefLockTimeout=500", "reftable.lockTimeout=500", "core.logAllRefUpdates=false"},
	})
	return err
}

// stop ends git, and returns its error if it failed.
func (u *updater) stop() (err error) {
	if u.git != nil {
		err, u.git = u.git.wait(), nil
	}
	return err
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
	// A git that died while idle had no transaction in progress, so it is safe to start another.
	if u.git == nil || !u.exchange("start\n", "start: ok\n") {
		if err := u.restart(); err != nil {
			return err
		}
		if !u.exchange("start\n", "start: ok\n") {
			return cmp.Or(u.stop(), errNoAnswer)
		}
	}
	// With an explicit commit, input that a kill cuts short changes nothing.
	if !u.exchange(script+"commit\n", "commit: ok\n") {
		return cmp.Or(u.stop(), errNoAnswer)
	}
	return nil
}

var errNoAnswer = errors.New("git update-ref did not confirm the update")

func (u *updater) exchange(request, answer string) bool {
	if _, err := io.WriteString(u.git.stdin, request); err != nil {
		return false
	}
	got, _ := u.git.stdout.ReadString('\n')
	return got == answer
}

// RestartUpdater restarts the git process that updates refs, so that it inherits the locks that this process
// holds now.
func (r *Repo) RestartUpdater() {
	r.updater.mu.Lock()
	defer r.updater.mu.Unlock()
	_ = r.updater.restart() // the next update reports a failure
}
