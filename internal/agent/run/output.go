package run

import (
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

// connectOutput gives a terminal to the command directly. Other output goes through a pipe, so that a missing
// final newline can be added: scripts read the next line as the proposal's id.
func connectOutput(cmd *exec.Cmd, stdout *os.File) (finish func(), err error) {
	cmd.Stdout, cmd.Stderr = stdout, os.Stderr
	if term.IsTerminal(int(stdout.Fd())) {
		return func() {}, nil
	}
	from, to, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if cmd.Stdout = to; sameFile(stdout, os.Stderr) { // or their lines would change order
		cmd.Stderr = to
	}
	r := &relay{from: from, to: stdout, done: make(chan struct{})}
	go r.copy()
	return func() {
		_ = to.Close()
		r.finish()
	}, nil
}

func sameFile(a, b *os.File) bool {
	first, firstErr := a.Stat()
	second, secondErr := b.Stat()
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// A daemon that the command left behind may hold the pipe open for ever. So
// once the command has ended, the relay stops at the first pause, after a
// second of waiting in all, or after more than any pipe can hold.
const (
	lastPause = 100 * time.Millisecond
	lastBytes = 4 << 20
)

type relay struct {
	from, to *os.File
	ending   atomic.Bool
	done     chan struct{}
}

func (r *relay) copy() {
	defer close(r.done)
	defer r.from.Close() // if the reader has gone, the command learns of it
	buf, last, late := make([]byte, 64<<10), byte('\n'), 0
	timeLeft := 10 * lastPause
	for late < lastBytes && timeLeft > 0 {
		ending, began := r.ending.Load(), time.Now()
		if ending {
			_ = r.from.SetReadDeadline(began.Add(lastPause))
		}
		n, readErr := r.from.Read(buf)
		if ending {
			late, timeLeft = late+n, timeLeft-time.Since(began)
		}
		if n > 0 {
			if _, err := r.to.Write(buf[:n]); err != nil {
				return
			}
			last = buf[n-1]
		}
		if readErr != nil && (ending || !os.IsTimeout(readErr)) {
			break
		}
	}
	if last != '\n' {
		_, _ = r.to.WriteString("\n")
	}
}

func (r *relay) finish() {
	r.ending.Store(true)
	_ = r.from.SetReadDeadline(time.Now().Add(lastPause))
	<-r.done
}
