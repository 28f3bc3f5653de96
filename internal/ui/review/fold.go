package review

import (
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/ops/decide"
	"github.com/neutron/neutron/internal/proposal/warn"
)

// foldAtFirst folds the files that are generated or viewed.
func (p *opened) foldAtFirst(sections []*section) {
	viewed := map[artifact.Path]bool{}
	for _, path := range p.foldable.Viewed {
		viewed[path] = true
	}
	for _, s := range sections {
		s.generated, s.viewed = p.foldable.Generated[s.file.Path], viewed[s.file.Path] && viewed[s.file.From]
		s.folded = s.viewed || s.generated != ""
	}
}

// flag notes which files have warnings. Being generated does not fold those.
func (p *opened) flag(warnings []warn.Warning) {
	p.warnings, p.flagged = len(warnings), map[artifact.Path]bool{}
	for _, w := range warnings {
		p.flagged[w.Path] = true
	}
	for _, s := range slices.Concat(p.files, p.difference) {
		if s.folded && !s.viewed && p.flagged[s.file.Path] {
			s.setFolded(false)
		}
	}
}

func (s *section) setFolded(folded bool) { s.folded, s.items = folded, nil }

func (p *opened) toggleFold() {
	if s := p.sections[p.cursor.section]; s.file != nil {
		s.setFolded(!s.folded)
		p.jumpToSection(p.cursor.section)
	}
}

// stillFolded counts the folded files on screen that the reviewer has not marked as viewed.
func (p *opened) stillFolded() int {
	n := 0
	for _, s := range p.sections {
		if s.folded && !s.viewed {
			n++
		}
	}
	return n
}

// foldNote stands in for the content of a folded file.
func (s *section) foldNote() item {
	switch {
	case s.viewed:
		return prose(quiet, "Folded, since you marked it as viewed. Enter unfolds it.")
	case s.generated != "":
		return prose(caution, "FOLDED as generated (%s). Enter unfolds it.", s.generated)
	}
	return prose(caution, "FOLDED. Enter unfolds it.")
}

func (s *section) foldMark() row {
	switch {
	case s.viewed:
		return in(good, " viewed")
	case s.folded:
		return in(caution, " folded")
	}
	return nil
}

// toggleViewed marks the file under the cursor, folds it and goes to the next, or takes the mark back.
func (m *model) toggleViewed(p *opened) {
	at := p.sections[p.cursor.section]
	if !at.takesComments() {
		m.notice = []item{prose(caution, "Move to a file of the proposal to mark it as viewed.")}
		return
	}
	viewed, paths := !at.viewed, at.file.Paths()
	marked := slices.DeleteFunc(slices.Clone(p.foldable.Viewed), func(path artifact.Path) bool { return slices.Contains(paths, path) })
	if viewed {
		marked = append(marked, paths...)
	}
	if _, err := decide.MarkViewed.Call(m.ctx, m.caller, decide.ViewedRequest{Target: target(p.id), Paths: marked}); err != nil {
		m.notice = failure("The mark was not stored", err)
		return
	}
	p.foldable.Viewed = marked
	for _, s := range slices.Concat(p.files, p.difference) {
		if s.file.Path == at.file.Path {
			s.viewed = viewed
			s.setFolded(viewed)
		}
	}
	if p.jumpToSection(p.cursor.section); viewed && p.cursor.section+1 < len(p.sections) {
		p.cursor.section++
	}
}
