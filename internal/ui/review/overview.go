package review

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/proposal/warn"
	"github.com/neutron/neutron/internal/safetext"
)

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

// describe writes the overview. The warnings and the interdiff come before the
// message, which the proposer can make any length.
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
		items = append(items, prose(caution, "Checking its content for warnings…"))
	default:
		if since := p.shown.Since; since != nil {
			for _, text := range since.Lines() {
				items = append(items, item{text: text, style: style{ink: accent, bold: true}})
			}
		}
		for _, text := range warn.Lines(p.shown.Warnings) {
			items = append(items, labelled(caution, "warning:", text))
		}
	}
	if p.manifest != nil {
		message := quoted(p.manifest.Message, accent)
		message[0].style.bold = true
		items = append(append(items, message...), p.origin())
	}
	if p.status != nil {
		items = append(items, describeStatus(p.status)...)
	}
	items = append(items, prose(normal, ""))
	p.sections[0].items = items
	m.layout.epoch++
}

func (p *opened) origin() item {
	a := p.manifest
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

func describeStatus(s *query.ProposalStatus) []item {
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
			text += " on " + safetext.AtLine(f.Path, f.Line)
		}
		if f.Proposal != s.ID {
			text += ", in version " + f.Proposal.Short()
		}
		items = append(append(items, labelled(caution, string(f.Kind)+":", text)), quoted(f.Message, caution)...)
	}
	return items
}

// comments returns the rows of the comments on a line, or on a file as a whole.
func (p *opened) comments(s *section, it *item) []row {
	number := 0
	if it.right != nil {
		number = it.right.new
	}
	if p.status == nil || !s.selectable() || number == 0 && it.kind != heading {
		return nil
	}
	var rows []row
	for _, f := range p.status.Feedback {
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
