package review

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/proposal/diff"
	"github.com/neutron/neutron/internal/safetext"
)

func awkwardText(random *rand.Rand, most int) string {
	pieces := []string{"word", "x", " ", " ", "\t", "日本", "e\u0301", "\u0301", "👍🏽", "🇳🇿", "\u0600", "\x1b[2J", "\r", "\xff", "\u202e", "\u200d", "\u009b", `"`, "/*"}
	var text strings.Builder
	for range random.IntN(most) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func textOf(rows ...row) string {
	var text strings.Builder
	for _, s := range join(rows...) {
		text.WriteString(s.text)
	}
	return text.String()
}

func TestFoldingLosesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	// A mark with nothing to sit on is escaped too, depending on what precedes it.
	same := strings.NewReplacer(" ", "", "\t", "", "\u0301", `\u{301}`, "🏽", `\u{1f3fd}`)
	for range 2000 {
		text, width := awkwardText(random, 60), 10+random.IntN(30)
		for _, rows := range [][]row{fold(text, width, uniform(style{})), foldWords(text, width, uniform(style{}))} {
			if got := textOf(rows...); same.Replace(got) != same.Replace(safetext.Line(text)) {
				t.Fatalf("%q became %q", text, got)
			}
			for _, r := range rows {
				if got := textOf(r); r.width() > width || max(ansi.StringWidth(got), ansi.StringWidthWc(got)) > r.width() {
					t.Fatalf("%q, counted as %d wide, does not fit %d", got, r.width(), width)
				}
			}
		}
	}
}

func awkwardModel(t *testing.T, random *rand.Rand) *model {
	r := testrepo.New(t)
	store := r.Store()
	batch := store.Git().NewBatch()
	file := func(text string) artifact.Content {
		content, err := batch.Stream(artifact.Regular, int64(len(text)), git.FromBytes([]byte(text)))
		r.Check(err)
		return content
	}
	changes := []artifact.Change{{Path: "binary", After: file("\x00\x01")}, {Path: "empty", After: file("")}, {Path: "gone", Before: file("x")}}
	for range 6 {
		var before, after string
		for range 40 {
			line := awkwardText(random, 25)
			before += line + "\n"
			after += []string{"", line + "x\n", "new\n" + line + "x\n", line + "\n"}[min(random.IntN(14), 3)]
		}
		changes = append(changes, artifact.Change{Path: artifact.Path(awkwardText(random, 20) + ".go"), Before: file(before), After: file(after + "end")})
	}
	r.Check(store.Git().StoreObjects(batch))
	m := &model{ctx: context.Background(), layout: layout{epoch: 1}}
	m.caller = m.caller.In(store.Git())
	m.enqueue(query.Summary{ID: artifact.ID(artifact.Sum(nil)), State: proposal.Pending, Subject: awkwardText(random, 80), Task: awkwardText(random, 9), Branch: awkwardText(random, 9)}, "")
	m.openSelected()
	a := &artifact.Manifest{Message: awkwardText(random, 200), Changes: changes, Supersedes: m.queue[0].ID}
	m.checked(m.queue[0], m.current(), &query.Shown{Manifest: a, Since: &proposal.Interdiff{ID: a.Supersedes, Changes: changes[3:4]}}, nil)
	m.switchView(m.current())
	return m
}

func TestAnyKeysAtAnySize(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	m := awkwardModel(t, random)
	keys := strings.Fields("j j j j k f b g G h l l ] ] [ s z t e e E w v d D space tab enter esc esc ? / n N x c V R ctrl+w left backspace")
	for i := range 3000 {
		if i%25 == 0 {
			m.Update(tea.WindowSizeMsg{Width: 1 + random.IntN(150), Height: 1 + random.IntN(40)})
		}
		if key := keys[random.IntN(len(keys))]; key != "enter" || m.prompt == nil || m.prompt.verb == "search" {
			m.Update(tea.KeyPressMsg{Text: key, Code: tea.KeyExtended})
		}
		screen := strings.Split(ansi.Strip(m.View().Content), "\n")
		if len(screen) > m.height || !m.tooSmall() && len(screen) != m.height {
			t.Fatalf("%d rows at a height of %d", len(screen), m.height)
		}
		for _, text := range screen {
			if ansi.StringWidth(text) > m.width || safetext.Line(text) != text {
				t.Fatalf("at a width of %d: %q", m.width, text)
			}
		}
		if m.tooSmall() || m.help != nil {
			continue
		}
		p, cursorShows := m.pane(), false
		for _, at := range p.visible() {
			if r := p.rows(at)[at.row]; r.width() > m.layout.width {
				t.Fatalf("at a width of %d, this is cut: %q", m.width, textOf(r))
			}
			cursorShows = cursorShows || at == p.cursor
		}
		if !cursorShows {
			t.Fatalf("the cursor is off the screen:\n%s", strings.Join(screen, "\n"))
		}
	}
}

func TestSideBySideHasEveryLine(t *testing.T) {
	m := awkwardModel(t, rand.New(rand.NewPCG(9, 10)))
	p := m.pane()
	for n, s := range p.sections[1:] {
		seen := map[*line]int{}
		for _, weight := range []int{1, 2} {
			for _, it := range p.items(n + 1) {
				if seen[it.right] += weight; it.left != it.right {
					seen[it.left] += weight
				}
			}
			m.switchSides()
		}
		for l, count := range seen {
			if l != nil && count != 3 {
				t.Errorf("%s: %q is not drawn once in each layout", s.title, l.text)
			}
		}
	}
}

func TestUnknownApprovalsStopARefresh(t *testing.T) {
	m := awkwardModel(t, rand.New(rand.NewPCG(11, 12))) // its proposal is not stored, so it has no status
	m.queue[0].Stale = "the working tree has changed"
	if m.decide(m.current(), "A"); m.job != nil || len(m.notice) == 0 || !strings.Contains(m.notice[0].text, "approvals cannot be read") {
		t.Fatalf("the job is %v, and the notice %v", m.job, m.notice)
	}
}

func TestMarksShowInEveryTheme(t *testing.T) {
	for _, theme := range []theme{
		{}, {color: true, profile: colorprofile.ANSI},
		{color: true, known: true, profile: colorprofile.ANSI256}, {color: true, known: true, dark: true, profile: colorprofile.ANSI256},
		{color: true, known: true, profile: colorprofile.TrueColor}, {color: true, known: true, dark: true, profile: colorprofile.TrueColor},
	} {
		looks := map[string]bool{}
		for _, s := range []style{{}, {changed: true}, {inverse: true}, {found: true}} {
			s.mark = diff.Added
			looks[theme.paint(s, "x")] = true
		}
		if len(looks) != 4 {
			t.Errorf("%+v draws two marks alike: %v", theme, looks)
		}
	}
}

func TestOnlyADeliberateYesConfirms(t *testing.T) {
	m, accepted := &model{}, false
	m.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	p := &prompt{accept: func(string) tea.Cmd { accepted = true; return nil }}
	m.ask(p)
	yes := tea.KeyPressMsg{Text: "y", Code: 'y'}
	first := armMsg{p, p.timer}
	for _, msg := range []tea.Msg{yes, first, yes} {
		m.Update(msg)
	}
	m.Update(armMsg{p, p.timer})
	for _, msg := range []tea.Msg{tea.PasteMsg{Content: "y"}, tea.WindowSizeMsg{Width: 9, Height: 3}, yes, tea.WindowSizeMsg{Width: 80, Height: 24}} {
		m.Update(msg)
	}
	if accepted {
		t.Fatal("a key that was typed ahead, pasted, or pressed at a hidden question confirmed it")
	}
	if m.Update(yes); !accepted {
		t.Fatal("y did not confirm")
	}
}

func TestTextThatIsStillArrivingDoesNotSend(t *testing.T) {
	m, sent := &model{}, ""
	m.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	p := &prompt{field: &input{}, accept: func(text string) tea.Cmd { sent = text; return nil }}
	m.ask(p)
	enter := tea.KeyPressMsg{Code: tea.KeyEnter}
	for _, msg := range []tea.Msg{tea.KeyPressMsg{Text: "n", Code: 'n'}, armMsg{p, p.timer}, tea.KeyPressMsg{Text: "o", Code: 'o'}, enter} {
		m.Update(msg)
	}
	if sent != "" {
		t.Fatalf("it sent %q", sent)
	}
	m.Update(armMsg{p, p.timer})
	m.Update(armMsg{p, p.timer})
	if m.Update(enter); sent != "no" {
		t.Fatalf("after a gap it sent %q", sent)
	}
}
