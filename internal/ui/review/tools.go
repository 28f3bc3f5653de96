package review

import (
	"errors"
	"os"

	tea "charm.land/bubbletea/v2"

	"github.com/neutron/neutron/internal/ops/propose"
	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/safetext"
)

// pathsAtCursor returns the paths of the file under the cursor. From the overview it returns nil, for all.
func (p *opened) pathsAtCursor() (paths []string) {
	if s := p.sections[p.cursor.section]; s.file != nil {
		for _, path := range s.file.Paths() {
			paths = append(paths, string(path))
		}
	}
	return paths
}

func (m *model) openInEditor(p *opened) tea.Cmd {
	req := propose.OpenRequest{Target: target(p.id), Paths: p.pathsAtCursor(), Edit: m.edit}
	return m.atTerminal("Opening "+p.id.Short(), func(j *job) {
		res, err := propose.Open.Call(j.ctx, j.caller, req)
		if err != nil {
			j.fail("Opening "+p.id.Short()+" failed", err)
			return
		}
		if res.Next == nil {
			j.note("You changed nothing, so %s stays as it is.", p.id.Short())
		} else {
			j.next = res.Next.ID
			j.succeed("%s is %s with your edits.", res.Next.ID.Short(), p.id.Short())
			j.noteAll(res.Next.Notes)
		}
		if j.noteAll(res.Notes); len(res.Skipped) > 0 {
			j.note("Did not open %s, which O shows in your diff tool.", safetext.List(res.Skipped))
		}
	})
}

func (m *model) openInDifftool(p *opened) tea.Cmd {
	req := query.DifftoolRequest{Target: target(p.id), Paths: p.pathsAtCursor()}
	req.Stdin, req.Stdout, req.Stderr = os.Stdin, os.Stdout, os.Stderr
	return m.atTerminal("Showing "+p.id.Short()+" in your diff tool", func(j *job) {
		j.printed = true
		if _, err := query.Difftool.Call(j.ctx, j.caller, req); err != nil {
			j.fail("The diff tool failed", err)
		}
	})
}

// savePatch writes outside the working tree, where a new file would make every proposal stale.
func (m *model) savePatch(p *opened) tea.Cmd {
	return m.inBackground("Writing the patch of "+p.id.Short(), func(j *job) {
		file, err := os.CreateTemp("", p.id.Short()+"-*.patch")
		if err == nil {
			_, err = query.Patch.Call(j.ctx, j.caller, query.PatchRequest{Target: target(p.id), To: file})
			if err = errors.Join(err, file.Close()); err != nil {
				os.Remove(file.Name())
			}
		}
		if err != nil {
			j.fail("The patch was not written", err)
			return
		}
		j.succeed("Wrote the patch of %s.", p.id.Short())
		j.suggest("git apply %s", safetext.ShellWord(file.Name()))
	}, nil)
}
