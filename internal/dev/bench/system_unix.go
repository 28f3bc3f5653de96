//go:build unix

package main

import (
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"syscall"
)

func peakMB(state *os.ProcessState) float64 {
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS == "darwin" { // bytes there, and KiB elsewhere
		return peak / 1e6
	}
	return peak * 1024 / 1e6
}

// forgetPeak shrinks this process. Linux starts a child's peak at its parent's.
func forgetPeak() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}

// flush keeps one program's unwritten data from being charged to the next.
func flush() { _ = exec.Command("sync").Run() }
