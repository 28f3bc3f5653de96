package review

import (
	"cmp"
	"reflect"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/proposal"
)

// entry is a row of the queue: one version of a proposal, and then the next. Rows are
// only ever added at the end, and stay once they are closed, so no update can move the selection.
type entry struct {
	query.Summary
	next    *query.Summary // a newer version, which waits while this one is on screen
	unseen  bool
	decided bool // in this review
	open    *opened
	report  []item            // of the last thing that was done to it
	unsent  map[string]string // messages that were typed and not stored
}

// gone is the state of a proposal that the store no longer has.
const gone proposal.State = "gone"

func (e *entry) stale() bool { return e.Stale != "" && e.State.Open() }

func (e *entry) conflicts() bool { return e.stale() && len(e.Conflicts.Checkout) > 0 }

// newest returns the last version that the row knows of.
func (e *entry) newest() *query.Summary { return cmp.Or(e.next, &e.Summary) }

// advance gives the row to the newer version, if there is one.
func (e *entry) advance() {
	if e.next != nil {
		e.Summary, e.next, e.open, e.report, e.decided = *e.next, nil, nil, nil, false
	}
}

// rowOf returns the row that has a version, and its summary there.
func (m *model) rowOf(id artifact.ID) (*entry, *query.Summary) {
	for _, e := range m.queue {
		if e.ID == id {
			return e, &e.Summary
		} else if e.next != nil && e.next.ID == id {
			return e, e.next
		}
	}
	return nil, nil
}

// enqueue adds a proposal that has no row. It takes that of the version it replaces, if that is closed.
func (m *model) enqueue(summary query.Summary, replaces artifact.ID) *entry {
	e, old := m.rowOf(replaces)
	if e == nil || old != e.newest() || old.State.Open() || old.State == proposal.Applied {
		e = &entry{Summary: summary, unseen: m.listed, unsent: map[string]string{}}
		m.queue = append(m.queue, e)
	} else if e.next = &summary; e != m.queue[m.selected] {
		e.advance()
		e.unseen = true
	}
	return e
}

func (m *model) choose(n int) {
	if n = min(max(n, 0), len(m.queue)-1); n < 0 || n == m.selected {
		return
	}
	left := m.queue[m.selected]
	// Keep a proposal loaded only if the reviewer has left parts of it out.
	if left.open != nil && (!left.open.narrowed() || !left.State.Open()) {
		left.open = nil
	}
	left.unseen = left.next != nil
	left.advance()
	m.selected = n
}

// moveOn selects the next proposal that waits for a decision, and reports whether there is one.
func (m *model) moveOn() bool {
	for i := 1; i < len(m.queue); i++ {
		n := (m.selected + i) % len(m.queue)
		if e := m.queue[n]; e.State.Waiting() && !e.decided {
			m.choose(n)
			return true
		}
	}
	return false
}

// watch paces the polls so that they take a small part of the time, however
// large the repository is.
type watch struct {
	nextScan time.Time // of the working tree, which says what is stale
	changes  int       // by this session; a poll that began before one is out of date
}

// news is the answer to a poll.
type news struct {
	queue    *query.Queue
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
		if newest := e.newest(); newest.State.Open() {
			watched[newest.ID] = true
		}
	}
	return func() news {
		queue, err := query.List.Call(m.ctx, m.caller, query.ListRequest{Quick: quick})
		if err != nil {
			return news{err: err}
		}
		n := news{queue: queue, quick: quick}
		for _, summary := range queue.Proposals {
			if summary.State.Open() {
				delete(watched, summary.ID)
			}
		}
		for _, id := range about {
			watched[id] = true
		}
		for id := range watched {
			status, err := query.Status.Call(m.ctx, m.caller, target(id))
			if err == nil {
				n.statuses = append(n.statuses, status)
			} else if fault.Is(err, fault.NotFound) {
				n.lost = append(n.lost, id)
			}
		}
		return n
	}
}

// learn takes the statuses first, since they say which rows the new versions in the list belong to.
func (m *model) learn(n news) {
	m.pollErr = n.err
	replaces, detailed := map[artifact.ID]artifact.ID{}, map[artifact.ID]bool{}
	for _, status := range n.statuses {
		m.learnStatus(status)
		replaces[status.Latest], detailed[status.ID] = status.ID, true
	}
	for _, id := range n.lost {
		if _, known := m.rowOf(id); known != nil {
			known.State = gone
		}
	}
	if n.queue == nil {
		return
	}
	m.branch = n.queue.Branch
	for _, listed := range n.queue.Proposals {
		e, known := m.rowOf(listed.ID)
		if known == nil {
			m.enqueue(listed, cmp.Or(replaces[listed.ID], listed.Supersedes))
			continue
		}
		if n.quick {
			listed.Stale, listed.Conflicts = known.Stale, known.Conflicts
		}
		if detailed[listed.ID] { // its status was read later
			fresher := *known
			fresher.Conflicts = listed.Conflicts
			listed = fresher
		}
		if !reflect.DeepEqual(*known, listed) {
			*known = listed
			m.describe(e)
		}
	}
}

func (m *model) learnStatus(status *query.ProposalStatus) {
	e, known := m.rowOf(status.ID)
	if known == nil {
		return
	}
	rivals := known.Conflicts.Proposals // only the list compares proposals
	*known = status.Summary
	known.Conflicts.Proposals = rivals
	if p := e.open; p != nil && p.id == status.ID && !reflect.DeepEqual(p.status, status) {
		p.status = status
		m.describe(e)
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
