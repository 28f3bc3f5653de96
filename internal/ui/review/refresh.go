package review

import (
	"path/filepath"

	tea "charm.land/bubbletea/v2"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops/propose"
	"github.com/neutron/neutron/internal/ops/session"
	"github.com/neutron/neutron/internal/safetext"
)

// meansStale reports whether a refresh may cure a refusal.
func meansStale(err error) bool {
	return fault.Is(err, fault.ProjectStateMismatch) || fault.Is(err, fault.StaleGraph) || fault.Is(err, fault.CapabilityChanged)
}

func (p *opened) approvers() int {
	if p.status == nil {
		return 0
	}
	return len(p.status.Approvers)
}

// refreshThenApply asks first if the refresh would cost approvals.
func (m *model) refreshThenApply(p *opened) tea.Cmd {
	if p.approvers() == 0 {
		return m.refresh(p, m.applyRefreshed)
	}
	return m.ask(&prompt{
		question: []item{question("%s is stale. Refresh it?", p.id.Short()), prose(quiet, "The new version starts without its %s.", safetext.Count(p.approvers(), "approval"))},
		verb:     "refresh", accept: func(string) tea.Cmd { return m.refresh(p, m.applyRefreshed) },
	})
}

func (m *model) applyRefreshed() tea.Cmd { return m.approveAndApply(m.current(), false) }

// refresh puts the same change for today's tree on screen. It goes on with then, if that is not nil.
func (m *model) refresh(p *opened, then func() tea.Cmd) tea.Cmd {
	return m.inBackground("Refreshing "+p.id.Short(), func(j *job) {
		if j.refresh(p, then) != propose.Fresh {
			return
		} else if then == nil {
			j.note("%s is not stale, so there is nothing to refresh.", p.id.Short())
		}
		j.next, j.arrival.then = p.id, then
	}, nil)
}

func (j *job) refresh(p *opened, then func() tea.Cmd) propose.Renewal {
	res, err := propose.Refresh.Call(j.ctx, j.caller, target(p.id))
	return j.reportRefresh(p, res, err, then)
}

// reportRefresh says what came of a refresh, unless that was nothing or a draft.
func (j *job) reportRefresh(p *opened, res *propose.Refreshed, err error, then func() tea.Cmd) propose.Renewal {
	if err != nil {
		j.fail(p.id.Short()+" was not refreshed", err)
		return propose.Failed
	}
	switch res.Outcome {
	case propose.Renewed:
		j.next, j.arrival = res.ID, arrival{refreshes: p, then: then}
		j.succeed("%s is %s on today's tree. It needs its own approval.", res.ID.Short(), p.id.Short())
		j.noteAll(res.Notes)
	case propose.InTree:
		j.note("The working tree already has the change of %s.", p.id.Short())
	}
	return res.Outcome
}

// resolve puts a conflict into a draft, opens the marked files in the editor, and
// proposes the result. If anything is left to do, the draft stays.
func (m *model) resolve(p *opened) tea.Cmd {
	id := p.id.Short()
	return m.atTerminal("Merging "+id, func(j *job) {
		res, err := propose.RefreshMerging.Call(j.ctx, j.caller, target(p.id))
		if outcome := j.reportRefresh(p, res, err, nil); outcome == propose.Fresh {
			j.note("%s is not stale, so there is nothing to merge.", id)
			return
		} else if outcome != propose.InDraft {
			return
		}
		if len(res.Unmarked) > 0 {
			j.note("The conflict in %s cannot be marked, so the draft has the proposal's version.", safetext.List(res.Unmarked))
			j.suggest("cd %s", safetext.ShellWord(res.Dir))
			j.suggest("neutron draft propose %s", res.Run)
			return
		}
		files := make([]string, len(res.Marked))
		for i, path := range res.Marked {
			files[i] = filepath.Join(res.Dir, filepath.FromSlash(string(path)))
		}
		if err := m.edit(files); err != nil {
			j.fail("The conflict was not resolved", fault.From(err).Next("resolve it in %s, then run 'neutron draft propose %s'", safetext.ShellWord(res.Dir), res.Run))
			return
		}
		// Ctrl-C inside an editor reaches us too, and has cancelled the job.
		drafted, err := session.ProposeDraft.Call(m.ctx, j.caller, session.DraftRequest{Draft: string(res.Run)})
		if drafted != nil {
			j.reportDraft(p, drafted)
		}
		if err != nil {
			j.fail("The conflict was not resolved", err)
		} else if drafted.Proposed == nil {
			j.note("The resolution changes nothing, so %s has no new version.", id)
		}
	})
}
