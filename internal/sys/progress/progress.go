// Package progress shows on a terminal what long work is doing. Work that is
// over within a second shows nothing.
package progress

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	quietFor = time.Second
	interval = 100 * time.Millisecond
)

// Meter draws one line and takes it away again. A nil Meter draws nothing.
type Meter struct {
	out io.Writer

	mu     sync.Mutex
	tasks  []*Task   // innermost last
	since  time.Time // when this stretch of work began
	ended  time.Time // when the last task did
	drawn  bool
	paused bool
	timer  *time.Timer
}

// New returns a meter for a terminal.
func New(terminal io.Writer) *Meter { return &Meter{out: terminal} }

// Task is one piece of work. Nothing else may use the terminal until it is Done.
type Task struct {
	meter *Meter
	title string
	total int
	done  atomic.Int64
}

// Start begins a task of total steps, or of an unknown number if that is zero.
func (m *Meter) Start(title string, total int) *Task {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	task := &Task{meter: m, title: title, total: total}
	if m.tasks = append(m.tasks, task); len(m.tasks) > 1 {
		return task
	}
	// Short tasks that follow each other add up to long work.
	if time.Since(m.ended) > quietFor {
		m.since = time.Now()
	}
	if wait := max(interval, quietFor-time.Since(m.since)); m.timer == nil {
		m.timer = time.AfterFunc(wait, m.draw)
	} else {
		m.timer.Reset(wait)
	}
	return task
}

// Announce names work during which another program may ask for a password. A
// line that is redrawn would wipe its prompt out, so this one is written once.
func (m *Meter) Announce(title string) {
	if m != nil {
		_, _ = fmt.Fprintf(m.out, "%s...\n", title)
	}
}

// Pause leaves the terminal to a prompt until resume is called.
func (m *Meter) Pause() (resume func()) {
	if m == nil {
		return func() {}
	}
	m.setPaused(true)
	return func() { m.setPaused(false) }
}

func (m *Meter) setPaused(paused bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.paused, m.since = paused, time.Now()
	m.clear()
}

func (m *Meter) clear() {
	if m.drawn {
		_, _ = io.WriteString(m.out, "\r\x1b[K")
	}
	m.drawn = false
}

// Step counts one step. It is safe for concurrent use.
func (t *Task) Step() {
	if t != nil {
		t.done.Add(1)
	}
}

// Done ends the task.
func (t *Task) Done() {
	if t == nil {
		return
	}
	m := t.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tasks = slices.DeleteFunc(m.tasks, func(other *Task) bool { return other == t }); len(m.tasks) > 0 {
		return
	}
	m.timer.Stop()
	m.ended = time.Now()
	m.clear()
}

func (m *Meter) draw() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.tasks) == 0 {
		return
	}
	if m.timer.Reset(interval); m.paused || time.Since(m.since) < quietFor {
		return
	}
	// Prefer a task that has a count to the title of the innermost one.
	doing := m.tasks[len(m.tasks)-1].title
	for _, task := range slices.Backward(m.tasks) {
		if done := task.done.Load(); done < int64(task.total) {
			doing = fmt.Sprintf("%s: %d%% (%d/%d)", task.title, 100*done/int64(task.total), done, task.total)
		}
	}
	_, _ = fmt.Fprintf(m.out, "\r%s, %d s\x1b[K", doing, time.Since(m.since)/time.Second)
	m.drawn = true
}
