package review

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
)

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
