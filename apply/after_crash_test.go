//go:build unix

package apply

import (
	"io/fs"
	"maps"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/refs"
)

// halfWritten leaves a transaction with "edit" moved away and not replaced.
func halfWritten(t *testing.T) *rig {
	files, edits := fewKinds()
	r := newRig(t, files, edits)
	if _, err := r.failing(syscall.EIO, func(c fsCall) bool { return c.name == "move" && c.paths[1] == "edit" }); !fault.Is(err, fault.RollbackIncomplete) {
		t.Fatal(err)
	}
	return r
}

func TestRecoverLeavesWhatWasCommittedSince(t *testing.T) {
	t.Parallel()
	r := halfWritten(t)
	r.Commit("Delete it on purpose")
	want := r.workTree()
	if _, err := r.recover(disk.OS{}); !fault.Is(err, fault.RollbackIncomplete) || !strings.Contains(err.Error(), "HEAD has changed in edit") {
		t.Fatal(err)
	}
	result, err := r.system(disk.OS{}).recover(t.Context(), r.store, RecoverOptions{Keep: true})
	if _, statErr := os.Stat(result.KeptIn + "/edit"); err != nil || statErr != nil || !maps.Equal(r.workTree(), want) {
		t.Fatalf("got %+v, %v, %v, and the tree\n%s", result, err, statErr, r.workTree())
	}
}

func TestRecoverWithoutItsJournalDoesNotCallTheTreeWhole(t *testing.T) {
	t.Parallel()
	r := halfWritten(t)
	r.Check(os.Remove(r.Path(".git/neutron/" + string(executing))))
	result, err := r.recover(disk.OS{})
	if history := r.history(); err != nil || result.Status != Abandoned || result.KeptIn == "" || history.End(history.Claims[0].Transaction) != refs.Failed {
		t.Fatalf("got %+v, %v", result, err)
	}
}

func TestRecoverWithoutItsStagingSaysSo(t *testing.T) {
	t.Parallel()
	r := halfWritten(t)
	r.Check(os.RemoveAll(r.Path(".git/neutron/" + stagingName)))
	if _, err := r.recover(disk.OS{}); !fault.Is(err, fault.RollbackIncomplete) || !strings.Contains(err.Error(), "were removed") {
		t.Fatal(err)
	}
}

func TestFilesInheritASharedDirectorysGroup(t *testing.T) {
	t.Parallel()
	r := newRig(t, picture{"shared/edit": plainFile("old\n")}, picture{"shared/edit": plainFile("newer\n"), "shared/new/add": plainFile("new\n")})
	const group = 12345
	if err := os.Chown(r.Path("shared"), -1, group); err != nil {
		t.Skipf("cannot give a directory to another group: %v", err)
	}
	r.Check(os.Chmod(r.Path("shared"), 0o775|fs.ModeSetgid))
	_, err := r.apply(t.Context(), disk.OS{})
	r.Check(err)
	for _, name := range []string{"shared/edit", "shared/new/add"} {
		info, err := os.Stat(r.Path(name))
		r.Check(err)
		if got := info.Sys().(*syscall.Stat_t).Gid; got != group {
			t.Errorf("%s has the group %d, want %d", name, got, group)
		}
	}
}
