package run

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/neutron/neutron/internal/sys/proc"
)

const (
	homePrefix = "neutron-run-"
	socketName = "broker"
)

// homeOf returns the private directory of the run that owner started. The name depends on no variable, so
// that a descendant finds it with its environment cleared, and it is short enough for a socket.
func homeOf(owner proc.Identity) string {
	return fmt.Sprintf("/tmp/%s%d-%d", homePrefix, owner.PID, owner.Start)
}

// Announce gives the run a private directory, sets its socket to a name in
// there, and lets descendants of this process find it. Close undoes that.
func (i *Info) Announce() error {
	self, err := proc.Identify(os.Getpid())
	home := homeOf(self)
	if err != nil || os.Mkdir(home, 0o700) != nil {
		if home, err = os.MkdirTemp("", homePrefix); err != nil {
			return err
		}
	}
	i.Socket = filepath.Join(home, socketName)
	return os.WriteFile(filepath.Join(home, infoKind), i.encode(), 0o600)
}

// Home returns the run's private directory.
func (a Address) Home() string { return filepath.Dir(a.Socket) }

// Close removes the run's private directory, if it is still this run's.
func (a Address) Close() {
	if _, err := a.Describe(); err == nil && strings.HasPrefix(filepath.Base(a.Home()), homePrefix) {
		_ = os.RemoveAll(a.Home())
	}
}
