package review

import (
	"slices"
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
	question   []item
	reword     func() []item // if the question depends on what is drawn
	verb       string
	field      *input // nil for a question of yes or no
	mayBeEmpty bool
	accept     func(text string) tea.Cmd
	decline    func() tea.Cmd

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
		if text := string(p.field.text); p.armed && (strings.TrimSpace(text) != "" || p.mayBeEmpty) {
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
		if p.armed && m.adjustView(name) && p.reword != nil {
			p.question = p.reword()
		}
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

// input is a small text field. The one in package bubbles searches the PATH for a
// clipboard program whenever neutron starts.
type input struct {
	text   []rune
	cursor int
}

func (f *input) insert(text string) {
	added := []rune(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
	f.text, f.cursor = slices.Insert(f.text, f.cursor, added...), f.cursor+len(added)
}

func (f *input) erase(from, to int) {
	from, to = max(from, 0), min(to, len(f.text))
	f.text, f.cursor = slices.Delete(f.text, from, to), from
}

func (f *input) press(key tea.KeyPressMsg) {
	switch key.String() {
	case "left", "ctrl+b":
		f.cursor = max(f.cursor-1, 0)
	case "right", "ctrl+f":
		f.cursor = min(f.cursor+1, len(f.text))
	case "home", "ctrl+a":
		f.cursor = 0
	case "end", "ctrl+e":
		f.cursor = len(f.text)
	case "backspace", "ctrl+h":
		f.erase(f.cursor-1, f.cursor)
	case "delete", "ctrl+d":
		f.erase(f.cursor, f.cursor+1)
	case "ctrl+u":
		f.erase(0, f.cursor)
	case "ctrl+k":
		f.erase(f.cursor, len(f.text))
	case "ctrl+w", "alt+backspace":
		head := strings.TrimRight(string(f.text[:f.cursor]), " ")
		f.erase(len([]rune(head[:strings.LastIndexAny(head, " \n")+1])), f.cursor)
	case "ctrl+j", "alt+enter", "shift+enter":
		f.insert("\n")
	default:
		f.insert(key.Text)
	}
}

// rows returns at most height rows, of which one has the cursor.
func (f *input) rows(width, height int) []row {
	var rows []row
	cursor, cursorRow := len(string(f.text[:f.cursor])), 0
	for text := range strings.SplitSeq(string(f.text), "\n") {
		folded := fold(text+" ", width, func(i int) style { return style{inverse: i == cursor, bold: i == cursor} })
		for _, r := range folded {
			if slices.ContainsFunc(r, func(s span) bool { return s.style.bold }) {
				cursorRow = len(rows)
			}
			rows = append(rows, r)
		}
		cursor -= len(text) + 1
	}
	first := max(cursorRow+1-height, 0)
	return rows[first:min(first+height, len(rows))]
}
