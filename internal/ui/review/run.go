package review

import (
	"cmp"
	"os"

	tea "charm.land/bubbletea/v2"

	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/ops/session"
	"github.com/neutron/neutron/internal/safetext"
)

// lastCommands only fills a prompt in, so a failure leaves it empty.
func (m *model) lastCommands(p *opened) query.Commands {
	if last, err := query.LastCommands.Call(m.ctx, m.caller, target(p.id)); err == nil {
		return *last
	}
	return query.Commands{}
}

func (m *model) askForCommand(asked []item, verb, line string, run func(line string) tea.Cmd) tea.Cmd {
	field := &input{}
	field.insert(line)
	return m.ask(&prompt{question: asked, verb: verb, field: field, accept: run})
}

func (m *model) try(p *opened) tea.Cmd {
	id := p.id.Short()
	asked := []item{question("Try %s with which command?", id), prose(quiet, "It runs in a copy, as you: that is no sandbox.")}
	return m.askForCommand(asked, "try", cmp.Or(m.lastTry, query.CommandLine(m.lastCommands(p).Tried)), func(line string) tea.Cmd {
		m.lastTry = line
		req := session.TryRequest{Target: target(p.id), Command: []string{"sh", "-c", line}, Program: m.program, Stdout: os.Stdout}
		return m.atTerminal("Trying "+id+" with "+line, func(j *job) {
			res, err := session.Try.Call(j.ctx, j.caller, req)
			switch j.printed = res != nil; {
			case res == nil:
				j.fail(id+" was not tried", err)
				return
			case res.Interrupted:
				j.note("The try of %s was interrupted, so it has no outcome.", id)
				return
			case res.Passed():
				j.succeed("%s %s", id, query.Outcome(res.Tried))
			default:
				j.said = append(j.said, labelled(bad, "✗", id+" "+query.Outcome(res.Tried)))
			}
			if res.Stale {
				j.note("It is stale, so it was tried on the working tree as it is now.")
			}
			if len(res.Uncommitted) > 0 {
				j.note("The copy also had your uncommitted edits to %s.", safetext.List(res.Uncommitted))
			}
		})
	})
}

// handBack is "run --from". No shell starts the command, since an agent gets
// its gate and its feedback only if neutron starts it itself.
func (m *model) handBack(p *opened, line string) tea.Cmd {
	id := p.id.Short()
	asked := []item{question("Hand %s back to which command?", id), prose(quiet, "It gets the feedback, and makes the next version.")}
	if _, plain := safetext.ShellWords(line); !plain {
		asked[1] = prose(caution, "Give only words and quotes here; for a shell, write sh -c '…'.")
	}
	return m.askForCommand(asked, "run", line, func(line string) tea.Cmd {
		command, plain := safetext.ShellWords(line)
		if !plain {
			return m.handBack(p, line)
		}
		req := session.RunRequest{From: string(p.id), Command: command, Program: m.program, Stdout: os.Stdout}
		return m.atTerminal("Handing "+id+" back to "+line, func(j *job) {
			res, err := session.Run.Call(j.ctx, j.caller, req)
			if j.printed = res != nil; res != nil {
				j.reportDraft(p, res.Drafted)
			}
			if err != nil {
				j.fail(id+" was not revised", err)
			} else if res.Proposed == nil {
				j.note("Nothing differs from %s, so there is no new version.", id)
			}
		})
	})
}

// reportDraft says what became of a draft that was to be p's next version.
func (j *job) reportDraft(p *opened, res *session.Drafted) {
	if res.Proposed != nil {
		j.next = res.ID
		j.succeed("%s is the next version of %s.", res.ID.Short(), p.id.Short())
		j.noteAll(res.Notes)
	}
	for _, what := range res.NotProposed {
		j.caller.Warn("no proposal can carry " + what)
	}
	if len(res.Unapproved) > 0 {
		j.caller.Warn("it starts from your uncommitted edits to " + safetext.List(res.Unapproved) + ", and those are still unapproved")
	}
	if res.Kept != "" {
		j.note("The draft %s is kept in %s", res.Run, safetext.ShellWord(res.Kept))
	}
}
