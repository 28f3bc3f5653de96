package review

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/propose"
	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/diff"
	"github.com/neutron/neutron/internal/safetext"
)

// decide starts what a key asks for, and says why not if it cannot. Every request
// names the whole id of the proposal on screen.
func (m *model) decide(p *opened, key string) tea.Cmd {
	e := m.queue[m.selected]
	onlyLooks, needsNoCheck := slices.Contains([]string{"o", "O", "p"}, key), slices.Contains([]string{"x", "c", "r", "R"}, key)
	switch {
	case e.next != nil && key == "r":
		return m.showNewest()
	case e.next != nil && !onlyLooks:
		m.notice = []item{prose(caution, "%s has a newer version. Press r to see it.", p.id.Short())}
	case !e.State.Open() && !onlyLooks && (key != "H" || e.State != proposal.Rejected):
		m.notice = []item{prose(caution, "%s is %s, so there is nothing to decide.", p.id.Short(), e.State)}
	case p.err != nil && key != "x":
		m.notice = failure("It cannot be shown", p.err)
	case p.err == nil && p.shown == nil && (p.manifest == nil || !needsNoCheck):
		m.notice = []item{prose(caution, "Wait until %s has been checked.", p.id.Short())}
	default:
		return m.start(e, p, key)
	}
	return nil
}

func (m *model) start(e *entry, p *opened, key string) tea.Cmd {
	if key == "A" && p.status == nil { // unknown approvals must not pass for none, or a refresh would lose them unasked
		status, err := query.Status.Call(m.ctx, m.caller, target(p.id))
		if err != nil {
			m.notice = failure("Its approvals cannot be read", err)
			return nil
		}
		p.status = status
	}
	switch {
	case key == "x":
		return m.reject(p)
	case key == "R":
		return m.requestChanges(p)
	case key == "c":
		return m.comment(p)
	case key == "T":
		return m.try(p)
	case key == "H":
		return m.handBack(p, safetext.ShellLine(m.lastCommands(p).Made))
	case key == "o":
		return m.openInEditor(p)
	case key == "O":
		return m.openInDifftool(p)
	case key == "p":
		return m.savePatch(p)
	case key == "m":
		return m.resolve(p)
	case key == "r":
		return m.refresh(p, nil)
	case key == "A" && m.waitsFor(e) != "":
		m.notice = []item{prose(caution, "%s builds on %s, which has to be applied first. Press a to approve it for later.", p.id.Short(), m.waitsFor(e).Short())}
		return nil
	case p.narrowed():
		return m.narrow(p, key == "A")
	case key == "A" && e.stale():
		return m.refreshThenApply(p)
	case key == "A":
		return m.approveAndApply(p, true)
	}
	return m.approve(p, approval{})
}

// waitsFor returns the open proposal that has to be applied before e, or "". A refresh
// gets e past a predecessor that was closed, or applied as a later version.
func (m *model) waitsFor(e *entry) artifact.ID {
	if row, _ := m.rowOf(e.After); row != nil && row.newest().State.Open() {
		return row.newest().ID
	}
	return ""
}

func target(id artifact.ID) ops.Target { return ops.Target{ID: string(id)} }

func question(format string, args ...any) item {
	return item{text: fmt.Sprintf(format, args...), style: style{bold: true}}
}

func capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// narrow makes the proposal that the reviewer's choice describes, shows it, and
// only then asks for its approval.
func (m *model) narrow(p *opened, andApply bool) tea.Cmd {
	req := propose.NarrowRequest{Target: target(p.id), Hunks: map[artifact.Path][]diff.Span{}}
	hunks := 0
	for _, s := range p.files {
		if s.leftOut {
			continue
		}
		if len(s.hunksLeftOut) == 0 {
			req.Keep = append(req.Keep, s.file.Paths()...)
			continue
		}
		hunks += len(s.hunksLeftOut)
		for _, h := range s.content.hunks {
			if !s.hunksLeftOut[h.Span] {
				req.Hunks[s.file.Path] = append(req.Hunks[s.file.Path], h.Span)
			}
		}
	}
	if p.filesKept() == 0 {
		m.notice = []item{prose(caution, "Everything is left out. Take something back with space, or reject it with x.")}
		return nil
	}
	var parts []string
	if files := len(p.files) - p.filesKept(); files > 0 {
		parts = append(parts, safetext.Count(files, "file"))
	}
	if hunks > 0 {
		parts = append(parts, safetext.Count(hunks, "hunk"))
	}
	without := strings.Join(parts, " and ")
	work := func(j *job) {
		narrowed, err := propose.Narrow.Call(j.ctx, j.caller, req)
		if err != nil {
			j.fail(p.id.Short()+" was not narrowed", err)
			return
		}
		j.succeed("%s is %s without %s.", narrowed.ID.Short(), p.id.Short(), without)
		j.next, j.arrival = narrowed.ID, arrival{whole: true, then: func() tea.Cmd {
			return m.approve(m.current(), approval{andApply: andApply, mayRefresh: andApply})
		}}
	}
	return m.ask(&prompt{
		question: []item{question("Leave %s out of %s?", without, p.id.Short()), prose(quiet, "The rest replaces it as a new proposal, which you see before you sign.")},
		verb:     "leave out", accept: func(string) tea.Cmd { return m.inBackground("Narrowing "+p.id.Short(), work, nil) },
	})
}
