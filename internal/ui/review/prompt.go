package review

import (
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
)

// pause is how long a prompt is on screen before it takes an answer, so that
// what was typed ahead or pasted cannot give one.
const pause = 350 * time.Millisecond

// prompt is a question, or a request for text. While there is one, the
// proposal on screen cannot change.
type prompt struct {
	question []item
	verb     string
	field    *input // nil for a question of yes or no
	accept   func(text string) tea.Cmd
	decline  func() tea.Cmd

	armed  bool
	timer  int  // only the latest arms it
	typing bool // text has come since that timer began
}

type armMsg struct {
	prompt *prompt
	timer  int
}

func (m *model) ask(p *prompt) tea.Cmd {
	m.prompt, m.notice, m.help, m.search = p, nil, nil, nil
	return p.wait(pause)
}

func (p *prompt) wait(pause time.Duration) tea.Cmd {
	p.timer, p.typing = p.timer+1, false
	msg := armMsg{p, p.timer}
	return tea.Tick(pause, func(time.Time) tea.Msg { return msg })
}

// arm lets the prompt take an answer, after a gap in the typing. On a busy machine the pause can pass
// while keys that were typed ahead are still waiting to be read.
func (msg armMsg) arm() tea.Cmd {
	const gap = 25 * time.Millisecond // shorter than any between a person's keys
	p := msg.prompt
	if msg.timer == p.timer && p.typing {
		return p.wait(gap)
	}
	p.armed = p.armed || msg.timer == p.timer
	return nil
}

func (m *model) answer(key tea.KeyPressMsg) tea.Cmd {
	p, name := m.prompt, key.String()
	switch {
	case name == "esc", name == "ctrl+c", p.field == nil && (name == "n" || name == "q"):
		if m.prompt = nil; p.decline != nil {
			return p.decline()
		}
	case p.field != nil && name == "enter":
		if text := string(p.field.text); p.armed && (strings.TrimSpace(text) != "" || p.verb == "search") {
			m.prompt = nil
			return p.accept(text)
		}
	case p.field != nil:
		p.typing = true
		p.field.press(key)
	case name == "y" && p.armed:
		m.prompt = nil
		return p.accept("")
	case m.scroll(name) && p.armed:
	default: // a run of other keys is text that was meant for something else
		p.armed = false
		return p.wait(pause)
	}
	return nil
}

func (p *prompt) keys() row {
	switch {
	case !p.armed:
		return hints("esc", "cancel")
	case p.field == nil:
		return hints("y", p.verb, "esc", "cancel", "↑↓", "read on")
	case p.verb == "search":
		return hints("enter", p.verb, "esc", "cancel")
	}
	return hints("enter", p.verb, "esc", "cancel", "ctrl+j", "new line")
}
