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

	mu    sync.Mutex
	tasks []*Task   // the last is shown
	since time.Time // when this stretch of work began
	ended time.Time // when the last task did
	drawn bool
	timer *time.Timer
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
	if m.ended = time.Now(); m.drawn {
		_, _ = io.WriteString(m.out, "\r\x1b[K")
		m.drawn = false
	}
}

func (m *Meter) draw() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.tasks) == 0 {
		return
	}
	// A count says more than the name of a step within it.
	task := m.tasks[max(slices.IndexFunc(m.tasks, func(t *Task) bool { return t.total > 0 }), 0)]
	count := ""
	if done := task.done.Load(); task.total > 0 {
		count = fmt.Sprintf(": %d%% (%d/%d)", 100*done/int64(task.total), done, task.total)
	}
	_, _ = fmt.Fprintf(m.out, "\r%s%s, %d s\x1b[K", task.title, count, time.Since(m.since)/time.Second)
	m.drawn = true
	m.timer.Reset(interval)
}
