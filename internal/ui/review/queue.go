package review

import (
	"reflect"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/proposal"
)

// entry is a proposal in the queue. Entries are only ever added at the end, and
// stay once they are closed, so no update can move the selection.
type entry struct {
	query.Summary
	unseen bool
	open   *opened
	report []item            // of the last thing that was done to it
	unsent map[string]string // messages that were typed and not stored
}

// gone is the state of a proposal that the store no longer has.
const gone proposal.State = "gone"

func (e *entry) stale() bool { return e.Stale != "" && e.State.Open() }

func (m *model) enqueue(summary query.Summary) int {
	if i := m.indexOf(summary.ID); i >= 0 {
		return i
	}
	m.queue = append(m.queue, &entry{Summary: summary, unseen: m.listed, unsent: map[string]string{}})
	return len(m.queue) - 1
}

func (m *model) merge(summaries []query.Summary, quick bool) {
	known := make(map[artifact.ID]*entry, len(m.queue))
	for _, e := range m.queue {
		known[e.ID] = e
	}
	for _, summary := range summaries {
		e := known[summary.ID]
		if e == nil {
			e = m.queue[m.enqueue(summary)]
		} else if quick {
			summary.Stale = e.Stale
		}
		e.Summary = summary
	}
}

func (m *model) choose(n int) {
	if n = min(max(n, 0), len(m.queue)-1); n < 0 || n == m.selected {
		return
	}
	// Keep a proposal loaded only if the reviewer has left parts of it out.
	if p := m.current(); p != nil && (!p.narrowed() || !m.queue[m.selected].State.Open()) {
		m.queue[m.selected].open = nil
	}
	m.selected = n
}

// watch paces the polls so that they take a small part of the time, however
// large the repository is.
type watch struct {
	nextScan time.Time // of the working tree, which says what is stale
	changes  int       // by this session; a poll that began before one is out of date
}

// news is the answer to a poll.
type news struct {
	listed   []query.Summary
	statuses []*query.ProposalStatus
	lost     []artifact.ID
	quick    bool
	err      error
}

// look returns a function that polls the queue and the statuses. It can run
// in the background.
func (m *model) look(quick bool, about ...artifact.ID) func() news {
	watched := map[artifact.ID]bool{}
	for _, e := range m.queue {
		if e.State.Open() {
			watched[e.ID] = true
		}
	}
	return func() news {
		queue, err := query.List.Call(m.ctx, m.caller, query.ListRequest{Quick: quick})
		if err != nil {
			return news{err: err}
		}
		n := news{listed: queue.Proposals, quick: quick}
		for _, summary := range n.listed {
			delete(watched, summary.ID)
		}
		for _, id := range about {
			watched[id] = true
		}
		for id := range watched {
			status, err := query.Status.Call(m.ctx, m.caller, ops.Target{ID: string(id)})
			if err == nil {
				n.statuses = append(n.statuses, status)
			} else if fault.Is(err, fault.NotFound) {
				n.lost = append(n.lost, id)
			}
		}
		return n
	}
}

func (m *model) learn(n news) {
	m.pollErr = n.err
	m.merge(n.listed, n.quick)
	for _, status := range n.statuses {
		e := m.queue[m.enqueue(status.Summary)]
		if e.Summary = status.Summary; e.open != nil && !reflect.DeepEqual(e.open.status, status) {
			e.open.status = status
			m.describe(e)
		}
	}
	for _, e := range m.queue {
		if slices.Contains(n.lost, e.ID) {
			e.State = gone
		}
	}
}

func (m *model) poll() tea.Cmd {
	quick, changes := time.Now().Before(m.watch.nextScan), m.watch.changes
	var about []artifact.ID
	if !quick && len(m.queue) > 0 {
		about = append(about, m.queue[m.selected].ID)
	}
	look := m.look(quick, about...)
	return func() tea.Msg {
		began := time.Now()
		n := look()
		took := time.Since(began)
		return later(func() tea.Cmd {
			wait := max(500*time.Millisecond, 5*took)
			if !quick {
				m.watch.nextScan, wait = time.Now().Add(max(2*time.Second, 20*took)), 500*time.Millisecond
			}
			if changes == m.watch.changes {
				m.learn(n)
			}
			return tea.Tick(wait, func(time.Time) tea.Msg { return later(m.poll) })
		})
	}
}
