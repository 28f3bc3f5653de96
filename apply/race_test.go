//go:build unix

package apply

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/sys/disk"
	"github.com/neutron/neutron/refs"
)

// meddled is an apply with someone else's action just before one operation.
type meddled struct {
	*rig
	when   string
	early  bool // before the claim was made
	late   bool // after the first write
	result Result
	err    error
}

// meddleEverywhere runs an apply once for each of its operations, from the
// first up to the receipt, with meddle called just before that one.
func meddleEverywhere(t *testing.T, meddle func(r *rig, cancel func()), check func(meddled)) {
	r := newRig(t, picture{"hooks/edit": plainFile("old\n")}, picture{"hooks/edit": plainFile("newer\n"), "hooks/new": plainFile("new\n")})
	start, clock := r.look(), r.now
	for at, reached := 0, false; !reached; at++ {
		r.reset(start)
		r.now = clock
		ctx, cancel := context.WithCancel(t.Context())
		m := meddled{rig: r}
		var calls []fsCall
		m.result, m.err = r.tapped(false, func(c fsCall, do func() error) error {
			if len(calls) == at {
				m.early = !slices.ContainsFunc(calls, func(c fsCall) bool { return c.name == "update-refs" })
				m.when, m.late = c.String(), slices.ContainsFunc(calls, fsCall.writesTree)
				reached = m.late && c.name == "update-refs"
				meddle(r, cancel)
			}
			calls = append(calls, c)
			return do()
		}, func(files disk.FS) (Result, error) { return r.apply(ctx, files) })
		cancel()
		if m.when == "" {
			t.Fatalf("the apply ended before operation %d: %v", at, m.err)
		}
		check(m)
	}
}

func (m meddled) expect(ok bool, what string) {
	m.T.Helper()
	if !ok {
		m.T.Fatalf("before %s: %s; the answer was %s, %v; the tree is\n%s", m.when, what, m.result.Status, m.err, m.workTree())
	}
}

// expectUnspent checks a refusal that must leave the approval good.
func (m meddled) expectUnspent(code fault.Code) {
	m.T.Helper()
	m.expect(fault.Is(m.err, code) && m.result.Status == Untouched, "want "+string(code))
	m.expect(!m.history().Spent(m.approval.Digest()), "the approval is spent")
}

func TestParentBecomesASymlink(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"outside", "git directory"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var victim, target string
			meddleEverywhere(t, func(r *rig, _ func()) {
				if victim == "" {
					victim, target = r.Path(".git/hooks"), ".git/hooks"
					if name == "outside" {
						victim = t.TempDir()
						target = victim
					}
					// The same content, so that only the way there gives it away.
					r.Check(os.MkdirAll(victim, 0o777))
					r.Check(os.WriteFile(filepath.Join(victim, "edit"), []byte("old\n"), 0o644))
				}
				r.Check(os.Rename(r.Path("hooks"), r.Path("moved")))
				r.Check(os.Symlink(target, r.Path("hooks")))
			}, func(m meddled) {
				entries, _ := os.ReadDir(victim)
				data, _ := os.ReadFile(filepath.Join(victim, "edit"))
				m.expect(len(entries) == 1 && string(data) == "old\n", "the symlink was followed")
				m.expect(m.nodeAt("hooks") == linkTo(target), "the symlink is gone")
				m.expect(m.err != nil || m.late, "it succeeded")
				if m.early && fault.Is(m.err, fault.ContainmentFailed) {
					m.expectUnspent(fault.ContainmentFailed)
				} else if m.early {
					m.expectUnspent(fault.ProjectStateMismatch)
				}
			})
		})
	}
}

func TestEditDuringApplySurvives(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"hooks/edit", "hooks/new"} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			meddleEverywhere(t, func(r *rig, _ func()) { r.Write(path, "someone's work\n") }, func(m meddled) {
				m.expect(m.workTree()[path].data == "someone's work\n", "the edit is lost")
				m.expect(m.err != nil || m.late, "it succeeded")
				if m.early {
					m.expectUnspent(fault.ProjectStateMismatch)
				}
				if fault.Is(m.err, fault.RollbackIncomplete) {
					m.expect(strings.Contains(m.err.Error(), path), "the path is not named")
				}
			})
		})
	}
}

func TestSignalDuringApply(t *testing.T) {
	t.Parallel()
	meddleEverywhere(t, func(_ *rig, cancel func()) { cancel() }, func(m meddled) {
		written := m.workTree()["hooks/edit"].data == "newer\n"
		m.expect(written == (m.err == nil) && (written || !m.late), "the signal was not deferred")
		if m.early || !written {
			m.expectUnspent(fault.Cancelled)
		}
	})
}

// atClaim applies, and calls meddle as soon as the claim is in the ledger.
func (r *rig) atClaim(meddle func()) meddled {
	m := meddled{rig: r}
	m.result, m.err = r.tapped(false, func(c fsCall, do func() error) error {
		err := do()
		if c.name == "update-refs" && m.when == "" {
			m.when = "the last look"
			meddle()
		}
		return err
	}, func(files disk.FS) (Result, error) { return r.apply(context.Background(), files) })
	return m
}

func TestApprovalEndsAfterTheClaim(t *testing.T) {
	t.Parallel()
	for code, end := range map[fault.Code]func(*rig){
		fault.ApprovalExpired: func(r *rig) { r.now = r.approval.Expires.Add(time.Second) },
		fault.InvalidApproval: func(r *rig) {
			r.note(refs.Note{Kind: refs.Revocation, Revokes: []artifact.Digest{r.approval.Digest()}})
		},
		fault.Cancelled: func(r *rig) { r.note(refs.Note{Kind: refs.Withdrawal}) },
	} {
		t.Run(string(code), func(t *testing.T) {
			files, edits := fewKinds()
			r := newRig(t, files, edits)
			before := r.workTree()
			m := r.atClaim(func() { end(r) })
			m.expectUnspent(code)
			m.expect(maps.Equal(r.workTree(), before), "something was written")
		})
	}
}

// failing applies with an error for each call that fails picks.
func (r *rig) failing(errno error, fails func(fsCall) bool) (Result, error) {
	return r.tapped(false, func(c fsCall, do func() error) error {
		if fails(c) {
			return errno
		}
		return do()
	}, func(files disk.FS) (Result, error) { return r.apply(context.Background(), files) })
}

func TestRollbackSpendsTheApproval(t *testing.T) {
	t.Parallel()
	files, edits := everyKind()
	r := newRig(t, files, edits)
	before := r.workTree()
	for _, errno := range []error{syscall.ENOSPC, syscall.EACCES, syscall.EIO} {
		result, err := r.failing(errno, func(c fsCall) bool { return c.name == "move" && c.paths[1] == "to-link" })
		if !fault.Is(err, fault.TransactionFailed) || !strings.Contains(err.Error(), errno.Error()) ||
			!slices.Equal(result.Invalidated, r.artifact.Paths()) || !maps.Equal(r.workTree(), before) {
			t.Fatalf("got %+v, %v, and the tree\n%s", result, err, r.workTree())
		}
		r.tx = refs.NewTransactionID()
		if _, err := r.apply(t.Context(), disk.OS{}); !fault.Is(err, fault.ApprovalConsumed) {
			t.Fatalf("with the spent approval: %v", err)
		}
		r.approve()
	}
	if result, err := r.apply(t.Context(), disk.OS{}); err != nil || result.Status != Applied {
		t.Fatalf("with a new approval: %+v, %v", result, err)
	}
}

func TestIncompleteRollbackNamesItsPaths(t *testing.T) {
	t.Parallel()
	files, edits := fewKinds()
	r := newRig(t, files, edits)
	before := r.workTree()
	_, err := r.failing(syscall.EIO, func(c fsCall) bool { return c.name == "move" && c.paths[1] == "edit" })
	if !fault.Is(err, fault.RollbackIncomplete) || !strings.Contains(err.Error(), "and edit could not be put back") {
		t.Fatal(err)
	}
	if _, err := r.apply(t.Context(), disk.OS{}); !fault.Is(err, fault.UnknownMutationState) {
		t.Fatalf("before recovery: %v", err)
	}
	if result, err := r.recover(disk.OS{}); err != nil || result.Status != RolledBack || !maps.Equal(r.workTree(), before) {
		t.Fatalf("got %+v, %v, and the tree\n%s", result, err, r.workTree())
	}
}

// Whichever path someone writes to after whichever kill, recovery names it and
// leaves it, and --keep then ends the transaction without losing the old file.
func TestEditAfterACrashSurvives(t *testing.T) {
	t.Parallel()
	s := newSweep(t, sweepCase{op: opApply, change: func() (picture, picture) {
		return picture{"edit": plainFile("old\n"), "gone": plainFile("gone\n")}, picture{"add": plainFile("new\n"), "edit": plainFile("newer\n"), "gone": {}}
	}})
	s.try(s.fresh(), s.operate, true)
	incomplete := 0
	for _, w := range s.wrecks {
		if _, journalled := w.disk[".git/neutron/"+string(executing)]; !journalled || !strings.HasPrefix(w.how, "killed") {
			continue
		}
		for _, path := range s.artifact.Paths() {
			s.reset(w.disk)
			s.Write(string(path), "someone's work\n")
			result, err := s.recover(disk.OS{})
			named := slices.Equal(result.Edited, []artifact.Path{path})
			if fault.Is(err, fault.RollbackIncomplete) {
				incomplete++
				named = strings.Contains(err.Error(), "except for "+string(path))
				result, err = s.system(disk.OS{}).recover(t.Context(), s.store, RecoverOptions{Keep: true})
				if old, had := s.before[string(path)]; had {
					if kept, _ := os.ReadFile(filepath.Join(result.KeptIn, string(path))); string(kept) != old.data {
						t.Fatalf("%sthe old %s is not in %q: %v", w.how, path, result.KeptIn, err)
					}
				}
			}
			want := maps.Clone(s.before)
			if result.Status == Applied {
				want = maps.Clone(s.after)
			}
			got := s.workTree()
			want[string(path)] = node{got[string(path)].mode, "someone's work\n"}
			if err != nil || !named || !maps.Equal(got, want) || s.history().End(s.tx) == refs.Claimed {
				t.Fatalf("%s%s edited: named %v, %+v, %v, and the tree\n%s", w.how, path, named, result, err, got)
			}
		}
	}
	if incomplete == 0 {
		t.Fatal("no edit got in the way of a rollback")
	}
}
