//go:build unix

package apply

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/neutron/neutron/internal/fault"
)

// manyFiles is a change that is large enough to be staged, written and read back in parallel.
func manyFiles() (files, edits picture) {
	files, edits = picture{}, picture{}
	for i := range 70 {
		path := fmt.Sprintf("dir%d/%02d", i%2, i)
		if i%10 != 3 { // otherwise it is added
			files[path] = plainFile(fmt.Sprintln("old", i))
		}
		if edits[path] = (node{}); i%10 != 7 { // otherwise it is deleted
			edits[path] = plainFile(fmt.Sprintln("newer", i))
		}
	}
	return files, edits
}

func eachParallelSweep(t *testing.T, run func(*testing.T, *sweep)) {
	if runtime.GOMAXPROCS(0) < 2 {
		t.Skip("needs two processors")
	}
	t.Parallel()
	for _, op := range []operation{opApply, opTake, opRestore} {
		t.Run(string(op), func(t *testing.T) {
			t.Parallel()
			run(t, newSweep(t, sweepCase{op: op, change: manyFiles}))
		})
	}
}

// The order of the calls differs from run to run, so a number picks a stage of
// the work and not a file. A failed trial names the call that it hit.
func TestParallelSweepFailsOperations(t *testing.T) {
	eachParallelSweep(t, func(_ *testing.T, s *sweep) {
		calls := s.try(s.fresh(), s.operate, false).calls
		for i, f := range failuresOf(calls, 0) {
			if *fullSweep || i%97 == 0 || calls[f.at].writesTree() && i%19 == 0 {
				s.Check(s.conclude(s.try(s.fresh(), s.operate, false, f), false))
			}
		}
	})
}

func TestParallelSweepCrashes(t *testing.T) {
	eachParallelSweep(t, func(t *testing.T, s *sweep) {
		if !*fullSweep {
			s.crashEvery = 37
		}
		s.try(s.fresh(), s.operate, true)
		s.Check(s.recoverAll(func(wreck) bool { return false }))
		t.Logf("%d crashed states", s.recovered)
	})
}

// Two workers have each moved an old file away, and not yet placed the new one. Then
// the process is killed, or one worker fails while the other is slow.
func TestParallelWorkersStopHalfway(t *testing.T) {
	eachParallelSweep(t, func(t *testing.T, s *sweep) {
		s.reset(s.start)
		var (
			arrivals atomic.Int32
			killed   picture
			failed   = make(chan struct{})
			calls    sync.RWMutex // held for writing while the disk is looked at
		)
		result, err := s.tapped(false, func(c fsCall, do func() error) error {
			if c.name == "move" && c.writesTree() && strings.Contains(c.paths[0], "/"+newPrefix) && s.before[c.paths[1]] != (node{}) {
				switch arrivals.Add(1) {
				case 1:
					select {
					case <-failed:
						time.Sleep(50 * time.Millisecond) // a rollback that does not wait for this worker gets ahead of it
					case <-time.After(30 * time.Second):
						t.Error("the files are not written in parallel")
					}
				case 2:
					calls.Lock()
					killed = s.look()
					calls.Unlock()
					close(failed)
					return syscall.EIO
				}
			}
			calls.RLock()
			defer calls.RUnlock()
			return do()
		}, s.operate)
		if !fault.Is(err, fault.TransactionFailed) {
			t.Fatalf("got %s, %v", result.Status, err)
		}
		s.Check(s.conclude(&trial{wreck: wreck{wrote: true}, result: result, err: err}, false))

		s.wrecks = []wreck{{how: "killed; ", disk: killed, unsynced: volatile{base: killed}, wrote: true}}
		s.Check(s.recoverAll(func(wreck) bool { return false }))
	})
}
