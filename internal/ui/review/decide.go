package review

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/decide"
	"github.com/neutron/neutron/internal/ops/land"
	"github.com/neutron/neutron/internal/ops/propose"
	"github.com/neutron/neutron/internal/proposal/diff"
	"github.com/neutron/neutron/internal/safetext"
)

// decide starts what a key asks for. Every request names the whole id of the
// proposal on screen.
func (m *model) decide(p *opened, key string) tea.Cmd {
	switch {
	case key == "x":
		return m.reject(p)
	case key == "c":
		return m.comment(p)
	case key == "r":
		return m.refresh(p)
	case key == "A" && m.queue[m.selected].After != "":
		m.notice = []item{prose(caution, "%s builds on %s, which has to be applied first. Press a to approve it for later.", p.id.Short(), m.queue[m.selected].After.Short())}
		return nil
	case p.narrowed():
		return m.narrow(p, key == "A")
	case key == "A" && p.readyToApply():
		return m.ask(&prompt{
			question: []item{question("%s is approved. %s it to this checkout?", p.id.Short(), capital(m.applyVerb()))}, verb: m.applyVerb(),
			accept: func(string) tea.Cmd { return m.atTerminal("Applying "+p.id.Short(), func(j *job) { m.apply(j, p.id) }) },
		})
	}
	return m.approve(p, key == "A")
}

func target(id artifact.ID) ops.Target { return ops.Target{ID: string(id)} }

func question(format string, args ...any) item {
	return item{text: fmt.Sprintf(format, args...), style: style{bold: true}}
}

func capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func (m *model) applyVerb() string {
	if m.commit {
		return "apply and commit"
	}
	return "apply"
}

func (m *model) approve(p *opened, andApply bool) tea.Cmd {
	verb := "approve"
	if andApply {
		verb = strings.Replace("approve and "+m.applyVerb(), " and apply and", ", apply and", 1)
	}
	work := func(j *job) {
		declined := false
		approved, err := decide.Approve.Call(j.ctx, j.caller, decide.ApproveRequest{Target: target(p.id), Here: andApply, Confirm: func(r decide.Review) error {
			select {
			case j.questions <- r:
			case <-j.ctx.Done():
				return j.ctx.Err()
			}
			select {
			case err := <-j.answers:
				declined = err != nil
				return err
			case <-j.ctx.Done():
				return j.ctx.Err()
			}
		}})
		if declined {
			return
		} else if err != nil {
			j.fail(p.id.Short()+" was not approved", err)
			return
		}
		j.succeed("Approved %s as %s.", approved.ID.Short(), approved.Note.By)
		for _, missing := range approved.Missing {
			j.note("It still needs %s.", missing)
		}
		if andApply {
			m.apply(j, approved.ID)
		}
	}
	return m.inBackground("Checking "+p.id.Short(), work, func(j *job, r decide.Review) tea.Cmd {
		return m.ask(&prompt{
			question: p.approvalQuestion(capital(verb), r), verb: verb,
			accept: func(string) tea.Cmd {
				j.doing = "Approving " + p.id.Short()
				return m.handOver(j, func() { j.answers <- j.ctx.Err() })
			},
			decline: func() tea.Cmd {
				j.answers <- fault.New(fault.Cancelled, "you did not agree")
				return func() tea.Msg { <-j.done; return m.finish(j) }
			},
		})
	})
}

func (p *opened) approvalQuestion(verb string, r decide.Review) []item {
	var items []item
	if r.Stale != "" {
		items = append(items, labelled(bad, "stale:", r.Stale))
	}
	if r.After != "" {
		items = append(items, labelled(caution, "after:", r.After.Short()+" has to be applied first"))
	}
	where, what := "this checkout", safetext.Count(p.files, "file")
	if !r.Here {
		where = "checkout " + r.Checkout.Short()
	}
	if p.warnings > 0 {
		what += ", " + safetext.Count(p.warnings, "warning")
	}
	return append(items, question("%s %s (%s)?", verb, r.Artifact.ID.Short(), what),
		prose(quiet, "You sign as %s, for %s, for %s.", r.Approver, where, safetext.Duration(r.TTL)))
}

// apply runs inside a job.
func (m *model) apply(j *job, id artifact.ID) {
	res, err := land.Apply.Call(j.ctx, j.caller, land.ApplyRequest{Target: target(id), Commit: m.commit, HookOutput: j.caller.Hooks})
	written := res != nil && res.Written != nil
	applied := written && res.Status == apply.Applied
	if applied {
		j.succeed("Applied %s to %s.", id.Short(), safetext.Count(len(res.Invalidated), "path"))
		if res.Commit != "" {
			j.succeed("Committed as %s.", res.Commit.Short())
		}
	}
	if written && res.KeptIn != "" {
		j.note("Old files that may hold work of yours are kept in %q.", res.KeptIn)
	}
	switch {
	case err == nil:
	case applied:
		j.fail("What follows the apply failed", err)
	case !written || res.Status == apply.Untouched:
		j.fail("Applying "+id.Short()+" failed, and no file was written", err)
	default:
		j.fail(fmt.Sprintf("Applying %s failed (%s)", id.Short(), res.Status), err)
	}
}

// narrow makes the proposal that the reviewer's choice describes, shows it, and
// only then asks for its approval.
func (m *model) narrow(p *opened, andApply bool) tea.Cmd {
	req := propose.NarrowRequest{Target: target(p.id), Hunks: map[artifact.Path][]diff.Span{}}
	hunks := 0
	for _, s := range p.sections {
		if !s.selectable() || s.leftOut {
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
	if files := p.files - p.filesKept(); files > 0 {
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
		j.next, j.onNext = narrowed.ID, func() tea.Cmd { return m.approve(m.current(), andApply) }
	}
	return m.ask(&prompt{
		question: []item{question("Leave %s out of %s?", without, p.id.Short()), prose(quiet, "The rest replaces it as a new proposal, which you see before you sign.")},
		verb:     "leave out", accept: func(string) tea.Cmd { return m.inBackground("Narrowing "+p.id.Short(), work, nil) },
	})
}

func (m *model) refresh(p *opened) tea.Cmd {
	return m.inBackground("Refreshing "+p.id.Short(), func(j *job) {
		res, err := propose.Refresh.Call(j.ctx, j.caller, target(p.id))
		switch {
		case err != nil:
			j.fail(p.id.Short()+" was not refreshed", err)
		case res.Outcome == propose.Renewed:
			j.next, j.refreshed = res.ID, m.load(res.ID)
			j.succeed("%s is %s on today's tree. It needs its own approval.", res.ID.Short(), p.id.Short())
			for _, note := range res.Notes {
				j.note("%s", note)
			}
		case res.Outcome == propose.InTree:
			j.note("The working tree already has the change of %s.", p.id.Short())
		default:
			j.note("%s is not stale, so there is nothing to refresh.", p.id.Short())
		}
	}, nil)
}

// write asks for a message and signs it. The text is kept until that succeeds.
func (m *model) write(asked item, verb, doing string, sign func(j *job, message string) error) tea.Cmd {
	e, field := m.queue[m.selected], &input{}
	field.insert(e.unsent[asked.text])
	return m.ask(&prompt{
		question: []item{asked}, verb: verb, field: field,
		accept: func(message string) tea.Cmd {
			return m.atTerminal(doing, func(j *job) {
				if e.unsent[asked.text] = message; sign(j, message) == nil {
					delete(e.unsent, asked.text)
				}
			})
		},
		decline: func() tea.Cmd { e.unsent[asked.text] = string(field.text); return nil },
	})
}

func (m *model) reject(p *opened) tea.Cmd {
	id := p.id.Short()
	return m.write(question("Reject %s? Tell the proposer why:", id), "reject", "Rejecting "+id, func(j *job, message string) error {
		rejected, err := decide.Reject.Call(j.ctx, j.caller, ops.CloseRequest{Target: target(p.id), Message: message})
		if err != nil {
			j.fail(id+" was not rejected", err)
		} else if j.succeed("Rejected %s.", id); rejected.Kept {
			j.note("'neutron restore %s' gives back the edits that were taken.", id)
		}
		return err
	})
}

func (m *model) comment(p *opened) tea.Cmd {
	s := p.sections[p.cursor.section]
	if !s.selectable() {
		m.notice = []item{prose(caution, "Move to a line or a file of the proposal to comment on it.")}
		return nil
	}
	req := decide.CommentRequest{Target: target(p.id), Path: s.file.Path, Line: p.itemAt(p.cursor).newLine()}
	where := safetext.AtLine(req.Path, req.Line)
	return m.write(question("Comment on %s:", where), "comment", "Commenting on "+where, func(j *job, message string) error {
		req.Message = message
		_, err := decide.Comment.Call(j.ctx, j.caller, req)
		if err != nil {
			j.fail("The comment was not stored", err)
		} else {
			j.succeed("Commented on %s of %s.", where, p.id.Short())
		}
		return err
	})
}

// newLine returns the line of the proposed file that an item is at: for a
// removed line, the one that takes its place. Zero is the file as a whole.
func (it *item) newLine() int {
	at, number, reached := it.right, 0, false
	if at == nil {
		at = it.left
	}
	if at == nil {
		return 0
	}
	if at.new == 0 && at.partner != nil {
		return at.partner.new
	}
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
