package broker

import (
	"slices"
	"sync"

	"github.com/neutron/neutron/internal/fault"
)

// Event is a transition or a denial, for the audit log. It holds no token.
type Event struct {
	Operation string
	Detail    string
	Refusal   fault.Code // empty for a transition
	Repeats   int        // further denials that this event stands for
}

// maxWaiting is the length of queue beyond which denials are only counted.
const maxWaiting = 64

// eventQueue writes events in the background, so that callers do not wait for the audit log's sync.
type eventQueue struct {
	mu      sync.Mutex
	waiting []Event
	closed  bool
	wake    *sync.Cond
	done    chan struct{}
}

func newEventQueue(write func(Event)) *eventQueue {
	q := &eventQueue{done: make(chan struct{})}
	q.wake = sync.NewCond(&q.mu)
	go func() {
		defer close(q.done)
		for event, ok := q.next(); ok; event, ok = q.next() {
			write(event)
		}
	}()
	return q
}

func (q *eventQueue) add(event Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.wake.Signal()
	if len(q.waiting) >= maxWaiting && event.Refusal != "" {
		event.Detail = "(various)"
		if i := slices.IndexFunc(q.waiting, func(e Event) bool { e.Repeats = 0; return e == event }); i >= 0 {
			q.waiting[i].Repeats++
			return
		}
	}
	q.waiting = append(q.waiting, event)
}

func (q *eventQueue) next() (event Event, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) == 0 {
		if q.closed {
			return Event{}, false
		}
		q.wake.Wait()
	}
	event, q.waiting = q.waiting[0], q.waiting[1:]
	return event, true
}

func (q *eventQueue) close() {
	q.mu.Lock()
	q.closed = true
	q.wake.Signal()
	q.mu.Unlock()
	<-q.done
}
