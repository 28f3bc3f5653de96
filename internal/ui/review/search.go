package review

import (
	"time"

	tea "charm.land/bubbletea/v2"
)

// search goes through the sections a few at a time, so that a key can stop it.
type search struct {
	pane      *pane
	direction int
	at        place
	remaining int      // sections
	unfolded  *section // only to be searched
}

type searchMsg struct{ *search }

func (m *model) find(direction int) tea.Cmd {
	p := m.pane()
	if m.layout.query == "" || p == nil {
		return nil
	}
	m.search = &search{pane: p, direction: direction, at: place{p.cursor.section, p.cursor.item + direction, 0}, remaining: len(p.sections) + 1}
	return m.searchOn()
}

func (m *model) searchOn() tea.Cmd {
	const slice = 30 * time.Millisecond
	s, began := m.search, time.Now()
	later := tea.Tick(time.Millisecond, func(time.Time) tea.Msg { return searchMsg{s} })
	for p := s.pane; s.remaining > 0; s.remaining-- {
		section := p.sections[s.at.section]
		if section.folded {
			s.unfolded = section
			section.setFolded(false)
		}
		unread := section.content == nil && section.file != nil
		items := p.items(s.at.section)
		if section.file != nil && section.content == nil {
			return tea.Batch(m.readLater(p, section), tea.Tick(slice, func(time.Time) tea.Msg { return searchMsg{s} }))
		}
		if s.at.item == beyond {
			s.at.item = len(items) - 1
		}
		for ; s.at.item >= 0 && s.at.item < len(items); s.at.item += s.direction {
			if items[s.at.item].holds(section, m.layout.query) {
				s.at.row = firstFound(p.rows(s.at))
				p.jump(s.at, p.height/3)
				m.search = nil
				return nil
			}
		}
		if unread {
			section.content, section.items = nil, nil
		}
		if section == s.unfolded {
			section.setFolded(true)
		}
		if s.at = (place{section: (s.at.section + s.direction + len(p.sections)) % len(p.sections)}); s.direction < 0 {
			s.at.item = beyond
		}
		if time.Since(began) > slice {
			s.remaining--
			return later
		}
	}
	m.search, m.notice = nil, []item{prose(caution, "No diff has %q.", m.layout.query)}
	return nil
}

func (it *item) holds(s *section, query string) bool {
	has := func(l *line) bool { return l != nil && matches(l.text, query) != nil }
	return has(it.left) || has(it.right) || matches(it.text, query) != nil || it.kind == heading && matches(s.title, query) != nil
}

func firstFound(rows []row) int {
	for i, r := range rows {
		for _, s := range r {
			if s.style.found {
				return i
			}
		}
	}
	return 0
}
