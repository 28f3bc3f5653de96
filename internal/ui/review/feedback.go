package review

import (
	"cmp"
	"fmt"

	tea "charm.land/bubbletea/v2"

	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/decide"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/safetext"
)

// write asks for a message and signs it. The text is kept until that succeeds.
func (m *model) write(asked prompt, doing string, sign func(j *job, message string) error) tea.Cmd {
	e, key := m.queue[m.selected], asked.question[0].text
	asked.field = &input{}
	asked.field.insert(e.unsent[key])
	asked.accept = func(message string) tea.Cmd {
		return m.atTerminal(doing, func(j *job) {
			if e.unsent[key] = message; sign(j, message) == nil {
				delete(e.unsent, key)
			}
		})
	}
	asked.decline = func() tea.Cmd { e.unsent[key] = string(asked.field.text); return nil }
	return m.ask(&asked)
}

func (m *model) reject(p *opened) tea.Cmd {
	id := p.id.Short()
	asked := prompt{question: []item{question("Reject %s? Tell the proposer why:", id)}, verb: "reject"}
	return m.write(asked, "Rejecting "+id, func(j *job, message string) error {
		rejected, err := decide.Reject.Call(j.ctx, j.caller, ops.CloseRequest{Target: target(p.id), Message: message})
		if j.decided = true; err != nil {
			j.fail(id+" was not rejected", err)
		} else if j.succeed("Rejected %s.", id); rejected.Kept {
			j.note("'neutron restore %s' gives back the edits that were taken.", id)
		}
		return err
	})
}

func (m *model) requestChanges(p *opened) tea.Cmd {
	id := p.id.Short()
	asked := prompt{question: []item{question("Request changes to %s? Say what:", id)}, verb: "request changes"}
	if p.status != nil && len(p.status.Feedback.Comments()) > 0 {
		asked.mayBeEmpty = true
		asked.question = append(asked.question, prose(quiet, "It goes back with its %s, so you need not say more.", safetext.Count(len(p.status.Feedback.Comments()), "comment")))
	}
	return m.write(asked, "Requesting changes to "+id, func(j *job, message string) error {
		res, err := decide.RequestChanges.Call(j.ctx, j.caller, decide.ChangesRequest{Target: target(p.id), Message: message})
		if j.decided = true; err != nil {
			j.fail("No changes were requested to "+id, err)
			return err
		}
		if j.succeed("Requested changes to %s.", id); res.State == proposal.Approved {
			j.caller.Warn("others have approved it, so it can still be applied")
		}
		j.note("H on its row hands it to an agent, as does 'neutron run --from %s -- COMMAND'.", id)
		return nil
	})
}

// anchor is where a range of lines begins. The cursor is its other end.
type anchor struct {
	section *section
	line    int
}

// markRange starts a range at the cursor, or drops the one that was started.
func (m *model) markRange(p *opened) {
	s := p.sections[p.cursor.section]
	switch line := s.lineAt(p.itemAt(p.cursor)); {
	case p.anchor.section != nil:
		p.anchor = anchor{}
	case !s.takesComments() || line == 0:
		m.notice = []item{prose(caution, "Move to a line of the proposal to start a range there.")}
	default:
		p.anchor = anchor{s, line}
	}
}

// selection returns the lines that a comment would be on. Zero is the file as a whole.
func (p *opened) selection() (s *section, first, last int) {
	s = p.sections[p.cursor.section]
	line := s.lineAt(p.itemAt(p.cursor))
	if p.anchor.section == nil {
		return s, line, line
	} else if p.anchor.section != s || line == 0 { // the cursor is on a heading, or has left the file
		return p.anchor.section, p.anchor.line, p.anchor.line
	}
	return s, min(line, p.anchor.line), max(line, p.anchor.line)
}

// inRange reports whether a place is within the range that is being marked.
func (p *opened) inRange(at place) bool {
	if p.anchor.section != p.sections[at.section] {
		return false
	}
	s, first, last := p.selection()
	line := s.lineAt(p.itemAt(at))
	return first <= line && line <= last
}

func (m *model) comment(p *opened) tea.Cmd {
	s, first, last := p.selection()
	if !s.takesComments() {
		m.notice = []item{prose(caution, "Move to a line or a file of the proposal to comment on it.")}
		return nil
	}
	p.anchor = anchor{}
	req := decide.CommentRequest{Target: target(p.id), Path: s.file.Path, Line: first, EndLine: last}
	where := safetext.AtLines(req.Path, first, last)
	asked := prompt{question: []item{question("Comment on %s:", where)}, verb: "comment"}
	return m.write(asked, "Commenting on "+where, func(j *job, message string) error {
		req.Message = message
		_, err := decide.Comment.Call(j.ctx, j.caller, req)
		if err != nil {
			j.fail("The comment was not stored", err)
		} else {
			j.succeed("Commented on %s of %s. R sends the comments back.", where, p.id.Short())
		}
		return err
	})
}

// number returns a line's number as comments count: in the proposed file, or in
// the old one if the proposal deletes it. It is zero for a line that is not in that file.
func (s *section) number(l *line) int {
	switch {
	case l == nil:
		return 0
	case s.role == proposed && !s.file.After.Exists():
		return l.old
	}
	return l.new
}

// lineAt returns the number of the line that an item is at: for a removed line,
// of the one that takes its place. Zero is the file as a whole.
func (s *section) lineAt(it *item) int {
	at := cmp.Or(it.right, it.left)
	if at == nil {
		return 0
	} else if number := cmp.Or(s.number(at), s.number(at.partner)); number > 0 {
		return number
	}
	number, reached := 0, false
	for i := range it.hunk.lines {
		l := &it.hunk.lines[i]
		if reached = reached || l == at; l.new > 0 {
			if number = l.new; reached {
				break
			}
		}
	}
	return number
}

// comments returns the rows of the comments that end on a line, or are on a file as a whole.
func (p *opened) comments(s *section, it *item) []row {
	number := s.number(it.right)
	if p.status == nil || !s.takesComments() || number == 0 && it.kind != heading {
		return nil
	}
	var rows []row
	for _, f := range p.status.Feedback {
		if f.Proposal != p.id || f.Path != s.file.Path || max(f.Line, f.EndLine) != number {
			continue
		}
		by := string(f.By)
		if f.EndLine > f.Line {
			by += fmt.Sprintf(", on lines %d-%d", f.Line, f.EndLine)
		}
		for _, said := range append(quoted(by+": "+f.Message, caution), replies(f)...) {
			said.label = join(in(normal, "      "), said.label)
			rows = append(rows, p.layout.paragraph(&said)...)
		}
	}
	return rows
}

// replies look unlike a reviewer's words, because anyone can write one.
func replies(f proposal.Feedback) (items []item) {
	if f.RepliesLeftOut > 0 {
		items = append(items, item{label: in(normal, "  "), text: fmt.Sprintf("%d earlier replies are left out", f.RepliesLeftOut), style: style{ink: quiet}})
	}
	for _, reply := range f.Replies {
		items = append(items, item{label: in(quiet, "  ↳ "), text: reply.Heading(), style: style{ink: quiet}})
		for _, said := range quoted(reply.Text, quiet) {
			said.label = in(quiet, "    ┆ ")
			items = append(items, said)
		}
	}
	return items
}
