package review

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/diff"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/warn"
)

// proposal is the one on screen. Its first section is the overview, and its
// last ones are its files.
type proposal struct {
	pane
	id        artifact.ID
	shown     *ops.Shown // nil until its payload is checked
	err       error
	standing  *ops.Standing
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
	p := &proposal{id: e.ID, files: e.Files, pane: pane{store: m.caller.Store, layout: &m.layout, sections: []*section{{title: "Overview"}}}}
	p.below = p.comments
	e.open, e.unseen = p, false
	m.describe(e)
	target, changes := ops.Target{ID: string(p.id)}, m.watch.changes
	show := func() tea.Msg {
		shown, err := ops.Show.Call(m.ctx, m.caller, target)
		return later(func() tea.Cmd {
			if e.open != p {
				return nil
			}
			if p.shown, p.err = shown, err; err == nil {
				p.addFiles()
			}
			if m.describe(e); p.then != nil && err == nil && m.current() == p && m.prompt == nil && m.job == nil {
				return p.then()
			}
			return nil
		})
	}
	return tea.Batch(show, func() tea.Msg {
		standing, err := ops.Status.Call(m.ctx, m.caller, target)
		return later(func() tea.Cmd {
			if err == nil && changes == m.watch.changes {
				m.learn(news{standings: []*ops.Standing{standing}, err: m.pollErr})
			}
			return nil
		})
	})
}

func (p *proposal) addFiles() {
	add := func(changes []artifact.Change, lead bool) int {
		files := diff.Files(changes)
		for i, f := range files {
			s := &section{title: f.Name(), file: &files[i], lead: lead}
			if lead {
				s.title = "Since your approval: " + s.title
			}
			p.sections = append(p.sections, s)
		}
		return len(files)
	}
	if since := p.shown.Since; since != nil {
		add(since.Changes, true)
	}
	p.files, p.warnings, p.flagged = add(p.shown.Changes, false), len(p.shown.Warnings), map[artifact.Path]bool{}
	for _, w := range p.shown.Warnings {
		p.flagged[w.Path] = true
	}
}

func (p *proposal) narrowed() bool {
	return slices.ContainsFunc(p.sections, func(s *section) bool { return s.leftOut || len(s.hunksLeftOut) > 0 })
}

func (p *proposal) filesKept() int {
	n := 0
	for _, s := range p.sections {
		if s.selectable() && !s.leftOut {
			n++
		}
	}
	return n
}

func (p *proposal) readyToApply() bool {
	return p.standing != nil && p.standing.State == ops.Approved && p.standing.Here
}

// quoted sets someone's text off, so that it cannot pass for neutron's own.
func quoted(text string, bar ink) []item {
	var items []item
	for text := range strings.SplitSeq(text, "\n") {
		items = append(items, item{label: in(bar, "┃ "), quote: true, text: text})
	}
	return items
}

func labelled(i ink, label, text string) item {
	return item{label: strong(i, label+" "), text: text}
}

// describe writes the overview. The warnings and the lead come before the
// message, whose length is the proposer's to choose.
func (m *model) describe(e *entry) {
	p := e.open
	if p == nil {
		return
	}
	items := slices.Clone(e.report)
	switch {
	case p.err != nil:
		items = append(items, failure("It cannot be shown", p.err)...)
	case p.shown == nil:
		items = append(append(items, quoted(e.Subject, accent)...), prose(quiet, "Checking its content…"))
	default:
		if since := p.shown.Since; since != nil {
			for _, text := range since.Lines() {
				items = append(items, item{text: text, style: style{ink: accent, bold: true}})
			}
		}
		for _, text := range warn.Lines(p.shown.Warnings) {
			items = append(items, labelled(caution, "warning:", text))
		}
		message := quoted(p.shown.Message, accent)
		message[0].style.bold = true
		items = append(append(items, message...), p.origin())
	}
	if p.standing != nil {
		items = append(items, describeStanding(p.standing)...)
	}
	p.sections[0].items = append(items, prose(normal, ""))
	m.layout.epoch++
}

func (p *proposal) origin() item {
	a := p.shown.Artifact
	facts := []string{a.Proposer + " (claimed)", a.Time.Local().Format("2006-01-02 15:04")}
	for _, fact := range [][2]string{
		{"task", a.Task}, {"run", a.Run}, {"after", a.Predecessor.Short()}, {"replaces", a.Supersedes.Short()}, {"undoes", a.Undoes.Short()},
	} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+" "+fact[1])
		}
	}
	return prose(quiet, "by %s", strings.Join(facts, " · "))
}

func describeStanding(s *ops.Standing) []item {
	var items []item
	for _, fact := range []struct {
		ink         ink
		label, text string
	}{
		{bad, "problem:", s.Problem}, {bad, "stale:", s.Stale}, {accent, "replaced by:", s.Successor.Short()}, {accent, "attests:", s.Range},
	} {
		if fact.text != "" {
			items = append(items, labelled(fact.ink, fact.label, fact.text))
		}
	}
	for _, note := range s.Notes {
		if !note.Expires.IsZero() {
			items = append(items, labelled(good, "approval:", fmt.Sprintf("%s, until %s", note.By, note.Expires.Local().Format(time.DateTime))))
		}
	}
	if len(s.Approvers) > 0 {
		for _, missing := range s.Missing {
			items = append(items, labelled(caution, "needs:", missing))
		}
	}
	for _, f := range s.Feedback {
		text := string(f.By)
		if f.Path != "" {
			text += " on " + strings.TrimSuffix(fmt.Sprintf("%s:%d", f.Path, f.Line), ":0")
		}
		if f.Proposal != s.ID {
			text += ", in version " + f.Proposal.Short()
		}
		items = append(append(items, labelled(caution, string(f.Kind)+":", text)), quoted(f.Message, caution)...)
	}
	return items
}

// comments returns the rows of the comments on a line, or on a file as a whole.
func (p *proposal) comments(s *section, it *item) []row {
	number := 0
	if it.right != nil {
		number = it.right.new
	}
	if p.standing == nil || !s.selectable() || number == 0 && it.kind != heading {
		return nil
	}
	var rows []row
	for _, f := range p.standing.Feedback {
		if f.Proposal != p.id || f.Path != s.file.Path || f.Line != number {
			continue
		}
		for _, said := range quoted(string(f.By)+": "+f.Message, caution) {
			said.label = join(in(normal, "      "), said.label)
			rows = append(rows, p.layout.paragraph(&said)...)
		}
	}
	return rows
}
