package review

import (
	"slices"

	"github.com/neutron/neutron/internal/ops/decide"
	"github.com/neutron/neutron/internal/proposal/diff"
)

// markIfRead marks the proposal on screen as read, once all of its files have been there, or all
// that differs from the version that the reviewer knows. The next version is compared with it then.
func (m *model) markIfRead() {
	p := m.current()
	if p == nil || m.help != nil || p.height < 2 { // a pane of one row may be hidden behind a tall question
		return
	}
	for _, at := range p.visible() {
		p.see(at)
	}
	if p.shown == nil || p.shown.Read || p.markFailed || !p.allSeen() {
		return
	}
	// Without the mark, the reviewer is only shown more next time.
	_, err := decide.MarkRead.Call(m.ctx, m.caller, target(p.id))
	p.shown.Read, p.markFailed = err == nil, err != nil
}

// see notes that a row is on screen. An item that wraps is seen once each of its rows has been.
func (p *opened) see(at place) {
	s, it, height := p.sections[at.section], p.itemAt(at), len(p.rows(at))
	if s.file != nil && (s.folded || s.content == nil) {
		return
	}
	if len(it.rowsSeen) != height {
		it.rowsSeen = make([]bool, height)
	}
	if it.rowsSeen[at.row] = true; slices.Contains(it.rowsSeen, false) {
		return
	}
	for _, l := range []*line{it.left, it.right} {
		if l != nil {
			l.seen = true
		}
	}
	s.headingSeen = s.headingSeen || it.kind == heading
	if it.kind == paragraph {
		if s.textSeen == nil {
			s.textSeen = map[string]bool{}
		}
		s.textSeen[it.text] = true
	}
}

func (p *opened) allSeen() bool {
	unseen := func(s *section) bool { return !s.allSeen() }
	if !slices.ContainsFunc(p.files, unseen) {
		return true
	}
	since := p.since()
	return since != nil && !slices.ContainsFunc(p.difference, unseen) &&
		!slices.ContainsFunc(since.Lines(), func(text string) bool { return !p.sections[0].textSeen[text] })
}

// allSeen reports whether a file's heading, notes and changed lines have been on screen.
// For a file that the reviewer has marked as viewed, it takes their word.
func (s *section) allSeen() bool {
	if s.viewed {
		return true
	}
	if s.content == nil || s.content.err != nil || !s.headingSeen {
		return false
	}
	for _, note := range s.notes() {
		if !s.textSeen[note.text] {
			return false
		}
	}
	for _, h := range s.content.hunks {
		if slices.ContainsFunc(h.lines, func(l line) bool { return l.mark != diff.Same && !l.seen }) {
			return false
		}
	}
	return true
}
