// Package review is the terminal UI. It draws what the pipeline returns and
// decides nothing itself: every change goes through an operation of package ops.
package review

import (
	"context"
	"errors"
	"slices"
	"sync"

	tea "charm.land/bubbletea/v2"

	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/query"
)

// Options says how to start.
type Options struct {
	ID     string // a proposal to open first, by any unique prefix
	Color  bool
	Commit bool // an apply commits as well

	Program string // the neutron binary, for an agent's hooks
	// Edit shows files in the user's editor, and returns when they are done.
	Edit func(files []string) error
}

// Run holds the terminal until the reviewer quits or ctx ends. It returns a
// line for each thing that was done, or that failed.
func Run(ctx context.Context, caller ops.Caller, opts Options) ([]string, error) {
	caller.Client, caller.Warn = "review", func(string) {} // each job collects its own
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := &model{ctx: ctx, caller: caller, commit: opts.Commit, program: opts.Program, edit: opts.Edit, theme: theme{color: opts.Color}, layout: layout{epoch: 1}}
	// An error at the start is printed as usual, and no screen is opened.
	queue, err := query.List.Call(ctx, caller, query.ListRequest{Quick: true})
	if err != nil {
		return nil, err
	}
	m.learn(news{queue: queue, quick: true})
	if opts.ID != "" {
		status, err := query.Status.Call(ctx, caller, ops.Target{ID: opts.ID})
		if err != nil {
			return nil, err
		}
		e, _ := m.rowOf(status.ID)
		if e == nil {
			e = m.enqueue(status.Summary, "")
		}
		m.choose(slices.Index(m.queue, e))
	}
	m.listed = true
	_, err = tea.NewProgram(m, tea.WithContext(ctx), tea.WithoutSignalHandler()).Run()
	if ctx.Err() != nil && !errors.Is(err, tea.ErrProgramPanic) {
		err = ctx.Err()
	}
	cancel()
	m.running.Wait() // an apply ends in a commit or a rollback, never halfway
	if m.job != nil {
		m.record(m.job)
	}
	return m.log, err
}

type model struct {
	ctx     context.Context
	caller  ops.Caller
	commit  bool
	program string
	edit    func(files []string) error
	lastTry string
	running sync.WaitGroup
	log     []string

	queue      []*entry
	selected   int
	firstEntry int
	listed     bool
	branch     string // that is checked out
	watch      watch
	pollErr    error

	width, height int
	theme         theme
	layout        layout
	focus         focus
	zoomed        bool

	notice []item
	prompt *prompt
	job    *job
	search *search
	help   *pane
}

// current returns the proposal on screen, or nil.
func (m *model) current() *opened {
	if len(m.queue) == 0 {
		return nil
	}
	return m.queue[m.selected].open
}

func (m *model) pane() *pane {
	if p := m.current(); p != nil {
		return &p.pane
	}
	return nil
}

// Init implements tea.Model.
func (m *model) Init() tea.Cmd { return tea.Batch(tea.RequestBackgroundColor, m.poll()) }

// Update implements tea.Model.
func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	cmds := []tea.Cmd{m.handle(msg), m.openSelected()}
	if m.tooSmall() {
		return m, tea.Batch(cmds...)
	}
	for _, p := range []*pane{m.pane(), m.help} {
		if p == nil {
			continue
		}
		p.height = m.paneHeight()
		p.settle()
		for _, at := range p.visible() {
			cmds = append(cmds, m.readLater(p, p.sections[at.section]))
		}
	}
	m.markIfRead()
	return m, tea.Batch(cmds...)
}

// later is a message that updates the model with the result of background work.
type later func() tea.Cmd

func (m *model) handle(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height, m.layout.width = msg.Width, msg.Height, max(msg.Width, minWidth)-1
		m.layout.epoch++
	case tea.ColorProfileMsg:
		m.theme.profile = msg.Profile
	case tea.BackgroundColorMsg:
		m.theme.known, m.theme.dark = true, msg.IsDark()
	case tea.KeyPressMsg:
		return m.press(msg)
	case tea.PasteMsg:
		if m.prompt != nil && m.prompt.field != nil {
			m.prompt.field.insert(msg.Content)
		}
	case armMsg:
		return msg.arm()
	case searchMsg:
		if msg.search == m.search {
			return m.searchOn()
		}
	case later:
		return msg()
	}
	return nil
}

// readLater compares a file that is too large to compare at once.
func (m *model) readLater(p *pane, s *section) tea.Cmd {
	if s.file == nil || s.content != nil || s.reading || s.folded {
		return nil
	}
	s.reading = true
	asText := s.asText
	return func() tea.Msg {
		content := p.read(s.file, asText)
		return later(func() tea.Cmd {
			s.content, s.items, s.reading = content, nil, false
			return nil
		})
	}
}
