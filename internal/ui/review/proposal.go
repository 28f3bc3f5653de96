package review

import (
	"maps"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/diff"
	"github.com/neutron/neutron/internal/safetext"
)

// opened is the proposal on screen. Its first section is the overview, and its
// last ones are its files.
type opened struct {
	pane
	id        artifact.ID
	manifest  *artifact.Manifest
	shown     *query.Shown // nil until its payload is checked
	err       error
	status    *query.ProposalStatus
	then      func() tea.Cmd // once it is shown
	files     int
	firstFile int
	warnings  int
	flagged   map[artifact.Path]bool
}

// openSelected starts to load the selected proposal, if nothing has yet.
func (m *model) openSelected() tea.Cmd {
	if len(m.queue) == 0 || m.current() != nil {
		return nil
	}
	e := m.queue[m.selected]
	p := &opened{id: e.ID, files: e.Files, pane: pane{store: m.caller.Blobs(), layout: &m.layout, sections: []*section{{title: "Overview"}}}}
	p.below = p.comments
	e.open, e.unseen = p, false
	m.describe(e)
	changes := m.watch.changes
	// Checking every blob of a large proposal takes seconds. Its files can be read
	// meanwhile, each against its own digest, but nothing can be approved.
	preview := func() tea.Msg {
		a := m.load(p.id)
		if a == nil {
			return nil
		}
		return later(func() tea.Cmd { p.addFiles(a); m.describe(e); return nil })
	}
	show := func() tea.Msg {
		shown, err := query.Show.Call(m.ctx, m.caller, target(p.id))
		return later(func() tea.Cmd { return m.checked(e, p, shown, err) })
	}
	status := func() tea.Msg {
		status, err := query.Status.Call(m.ctx, m.caller, target(p.id))
		return later(func() tea.Cmd {
			if err == nil && changes == m.watch.changes {
				m.learn(news{statuses: []*query.ProposalStatus{status}, err: m.pollErr})
			}
			return nil
		})
	}
	return tea.Batch(preview, show, status)
}

// load returns a manifest, or nil and leaves it to Show to say why.
func (m *model) load(id artifact.ID) *artifact.Manifest {
	manifest, _ := query.Manifest.Call(m.ctx, m.caller, target(id))
	return manifest
}

func (p *opened) addFiles(a *artifact.Manifest) {
	if p.manifest != nil {
		return
	}
	files := sectionsOf(a.Changes, "")
	p.manifest, p.files, p.sections = a, len(files), append(p.sections, files...)
}

// sectionsOf makes a section for each file. A lead starts each title, and marks
// changes that are not the proposal itself.
func sectionsOf(changes []artifact.Change, lead string) []*section {
	files := diff.Files(changes)
	sections := make([]*section, len(files))
	for i, f := range files {
		sections[i] = &section{title: lead + f.Name(), file: &files[i], lead: lead != ""}
	}
	return sections
}

// checked handles the result of query.Show.
func (m *model) checked(e *entry, p *opened, shown *query.Shown, err error) tea.Cmd {
	if p.shown, p.err = shown, err; err != nil {
		m.describe(e)
		return nil
	}
	p.addFiles(shown.Manifest)
	p.warnings, p.flagged = len(shown.Warnings), map[artifact.Path]bool{}
	for _, w := range shown.Warnings {
		p.flagged[w.Path] = true
	}
	if shown.Since != nil {
		lead := append(sectionsOf(shown.Since.Changes, "Since your approval: "), sectionsOf(shown.Since.Context, "Underneath, not part of the proposal: ")...)
		p.sections = slices.Insert(p.sections, 1, lead...)
		places := []*place{&p.cursor, &p.top}
		if m.search != nil && m.search.pane == &p.pane {
			places, m.search.remaining = append(places, &m.search.at), m.search.remaining+len(lead)
		}
		for _, at := range places {
			if at.section > 0 {
				at.section += len(lead)
			}
		}
	}
	if m.describe(e); m.current() != p || m.prompt != nil || m.job != nil {
		return nil
	}
	if p.then != nil && !p.narrowed() {
		return p.then()
	}
	if p.warnings > 0 && p.top.section > 0 {
		m.notice = []item{prose(caution, "The overview (g) has %s.", safetext.Count(p.warnings, "warning"))}
	}
	return nil
}

func (p *opened) narrowed() bool {
	return slices.ContainsFunc(p.sections, func(s *section) bool { return s.leftOut || len(s.hunksLeftOut) > 0 })
}

func (p *opened) filesKept() int {
	n := 0
	for _, s := range p.sections {
		if s.selectable() && !s.leftOut {
			n++
		}
	}
	return n
}

func (p *opened) readyToApply() bool {
	return p.status != nil && p.status.State == proposal.Approved && p.status.Here
}

// inherit leaves out of a refreshed proposal what was left out of the old one,
// and says so. In a file that has changed, the hunks cannot be matched up, so the
// whole file is left out.
func (p *opened) inherit(old *opened) []item {
	chosen := map[artifact.Path]*section{}
	for _, s := range old.sections {
		if s.leftOut || len(s.hunksLeftOut) > 0 {
			for _, path := range s.file.Paths() {
				chosen[path] = s
			}
		}
	}
	var reset []artifact.Path
	for _, s := range p.sections {
		if !s.selectable() {
			continue
		}
		for _, path := range s.file.Paths() {
			switch was := chosen[path]; {
			case was == nil:
			case was.leftOut:
				s.leftOut = true
			case *was.file == *s.file:
				s.content, s.asText, s.hunksLeftOut = was.content, was.asText, maps.Clone(was.hunksLeftOut)
			default:
				s.leftOut, reset = true, append(reset, path)
			}
		}
	}
	switch {
	case len(reset) > 0:
		return []item{prose(caution, "Your choice of hunks was reset in %s, which changed. All of that is left out until you choose again.", safetext.List(reset))}
	case p.narrowed():
		return []item{prose(normal, "What you left out is still left out.")}
	}
	return []item{prose(caution, "What you left out is no longer part of it.")}
}
