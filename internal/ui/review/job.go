package review

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"golang.org/x/term"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/decide"
	"github.com/neutron/neutron/internal/safetext"
)

// job is one call that changes something. There is at most one at a time.
type job struct {
	entry  *entry
	doing  string
	ctx    context.Context
	cancel context.CancelFunc
	caller ops.Caller

	questions chan decide.Review // from an approval that is ready to sign
	answers   chan error
	done      chan struct{}

	// Only the job may use these until done is closed.
	said    []item
	command bool // a hint has a line to be copied
	hooks   string
	printed bool // a program has left output on the terminal
	failed  bool
	decided bool        // the reviewer is done with the proposal
	next    artifact.ID // a version that it made, or the same one to go on with
	arrival arrival
	news    news
}

func (j *job) succeed(format string, args ...any) {
	j.said = append(j.said, item{label: strong(good, "✓ "), text: fmt.Sprintf(format, args...)})
}

func (j *job) note(format string, args ...any) {
	j.said = append(j.said, prose(normal, format, args...))
}

func (j *job) noteAll(notes []string) {
	for _, note := range notes {
		j.note("%s", note)
	}
}

// suggest gives a command to copy.
func (j *job) suggest(format string, args ...any) {
	j.said, j.command = append(j.said, labelled(caution, "run:", fmt.Sprintf(format, args...))), true
}

func (j *job) fail(what string, err error) {
	j.said, j.failed = append(j.said, failure(what, err)...), true
	j.command = strings.Contains(fault.From(err).Hint, "\n")
}

func failure(what string, err error) []item {
	f := fault.From(err)
	text := fmt.Sprintf("%s [%s]: %s", what, f.Code, strings.ReplaceAll(f.Error(), "\n", " "))
	items := []item{{label: strong(bad, "✗ "), text: text, style: style{ink: bad}}}
	label := "hint:"
	for line := range strings.Lines(f.Hint) {
		items, label = append(items, labelled(caution, label, strings.TrimSuffix(line, "\n"))), "     "
	}
	return items
}

// newJob returns a job and a function that starts it in the background.
func (m *model) newJob(doing string, work func(*job)) (*job, func()) {
	j := &job{
		entry: m.queue[m.selected], doing: doing, caller: m.caller,
		questions: make(chan decide.Review), answers: make(chan error, 1), done: make(chan struct{}),
	}
	j.ctx, j.cancel = context.WithCancel(m.ctx)
	j.caller.Warn = func(text string) { j.said = append(j.said, labelled(caution, "warning:", text)) }
	m.job, m.notice = j, nil
	look := m.look(false, j.entry.ID)
	return j, func() {
		m.running.Go(func() {
			defer close(j.done)
			defer j.cancel()
			j.withHookOutput(work)
			j.news = look()
		})
	}
}

// withHookOutput collects what hooks print. A file does not keep the job
// waiting, as a pipe would, for a process that a hook leaves behind.
func (j *job) withHookOutput(work func(*job)) {
	const kept = 16 << 10
	file, err := os.CreateTemp("", "neutron-hooks-")
	if err != nil {
		j.fail("Nothing was done", err)
		return
	}
	defer os.Remove(file.Name())
	defer file.Close()
	j.caller.Hooks = file
	work(j)
	if info, err := file.Stat(); err == nil {
		output, _ := io.ReadAll(io.NewSectionReader(file, max(info.Size()-kept, 0), kept))
		j.hooks = strings.TrimSpace(strings.ReplaceAll(string(output), "\r\n", "\n"))
		if info.Size() > kept {
			j.hooks = "…" + j.hooks
		}
	}
}

// inBackground runs a job that needs no terminal, at least until it has asked.
func (m *model) inBackground(doing string, work func(*job), ask func(*job, decide.Review) tea.Cmd) tea.Cmd {
	j, start := m.newJob(doing, work)
	start()
	return func() tea.Msg {
		select {
		case review := <-j.questions:
			return later(func() tea.Cmd { return ask(j, review) })
		case <-j.done:
			return m.finish(j)
		}
	}
}

// atTerminal runs a job that signs, or starts a program.
func (m *model) atTerminal(doing string, work func(*job)) tea.Cmd {
	return m.handOver(m.newJob(doing, work))
}

// handOver gives the terminal back until the job ends, so that the signer can
// ask for a passphrase or a touch, or another program can use it.
func (m *model) handOver(j *job, proceed func()) tea.Cmd {
	h := &handover{review: m.ctx, job: j, proceed: proceed}
	return tea.Exec(h, func(err error) tea.Msg {
		if !h.ran { // the terminal could not be released, so nothing is signed
			j.cancel()
			proceed()
		}
		<-j.done
		if err != nil {
			j.fail("The terminal failed", err)
		}
		return m.finish(j)
	})
}

type handover struct {
	review  context.Context
	job     *job
	proceed func()
	ran     bool
}

func (*handover) SetStdin(io.Reader)  {}
func (*handover) SetStdout(io.Writer) {}
func (*handover) SetStderr(io.Writer) {}

func (h *handover) Run() error {
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	defer context.AfterFunc(interrupted, h.job.cancel)()
	// A signer that is interrupted at its prompt can leave the echo off.
	if state, err := term.GetState(int(os.Stdin.Fd())); err == nil {
		defer func() { _ = term.Restore(int(os.Stdin.Fd()), state) }()
	}
	fmt.Fprintf(os.Stderr, "%s…\n", safetext.Line(h.job.doing))
	h.ran = true
	h.proceed()
	if <-h.job.done; h.job.printed {
		waitForEnter(h.review)
	}
	return nil
}

// waitForEnter leaves a program's output in view until the reviewer has read it. It also returns on Ctrl-C.
func waitForEnter(review context.Context) {
	const ctrlC = 3
	if _, err := term.MakeRaw(int(os.Stdin.Fd())); err != nil { // the caller restores the terminal
		return
	}
	fmt.Fprint(os.Stderr, "\r\nPress Enter to return to the review.")
	defer fmt.Fprint(os.Stderr, "\r\n")
	pressed := make(chan struct{})
	go func() {
		defer close(pressed)
		for key := make([]byte, 1); key[0] != '\r' && key[0] != '\n' && key[0] != ctrlC; {
			if _, err := os.Stdin.Read(key); err != nil {
				return
			}
		}
	}()
	select {
	case <-pressed:
	case <-review.Done():
	}
}

func (m *model) finish(j *job) later {
	return func() tea.Cmd {
		m.job, m.notice = nil, slices.Clone(j.said)
		m.watch.changes++
		m.record(j)
		m.learn(j.news)
		if j.command { // the screen breaks it into rows
			m.notice = append(m.notice, prose(quiet, "Quit (q) to get the command on one line, ready to copy."))
		}
		e := j.entry
		e.decided = e.decided || j.decided && !j.failed
		switch {
		case j.next == e.ID && j.arrival.then != nil:
			return j.arrival.then()
		case e.next != nil && e.next.ID == j.next:
			open := m.showNewest()
			e.open.arrival = j.arrival
			m.report(j)
			return open
		}
		if more := m.report(j); j.decided && !j.failed && m.moveOn() && more {
			m.notice[len(m.notice)-1] = prose(quiet, "There is more in the overview of %s.", e.ID.Short())
		}
		return nil
	}
}

// showNewest puts the selected row's newer version on screen.
func (m *model) showNewest() tea.Cmd {
	m.queue[m.selected].advance()
	m.focus = onDiff
	return m.openSelected()
}

// report puts in the overview what the footer has no room for, or is about to lose
// to a question. If there is any, the notice ends by saying so.
func (m *model) report(j *job) bool {
	var report []item
	more := prose(quiet, "There is more at the top of the overview (g).")
	if _, cut := m.brief(append(slices.Clone(m.notice), more)); cut || j.arrival.then != nil {
		report = slices.Clone(j.said)
	}
	if j.hooks != "" {
		report = append(append(report, labelled(quiet, "hooks:", "")), quoted(j.hooks, quiet)...)
	}
	if j.entry.report = report; report != nil {
		m.notice = append(m.notice, more)
	}
	m.describe(j.entry)
	return report != nil
}

// record keeps a job's messages, to be printed when the review ends.
func (m *model) record(j *job) {
	for _, it := range j.said {
		label := ""
		for _, s := range it.label {
			label += s.text
		}
		m.log = append(m.log, label+it.text)
	}
}
