package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/plain"
	"github.com/neutron/neutron/refs"
)

// Options says how to draw an artifact.
type Options struct {
	Painter
	Text     bool // show binary and large files as text too
	StatOnly bool
}

type printer struct {
	Options
	out   *bufio.Writer // keeps the first error for Flush
	store *refs.Store
}

func (p printer) line(style Style, format string, args ...any) {
	_, _ = p.out.WriteString(p.Paint(style, fmt.Sprintf(format, args...)) + "\n")
}

// Artifact writes the header, the diffstat and the diff. The caller has checked
// the payload; each file's digests are checked again as it is read.
func Artifact(w io.Writer, store *refs.Store, a *refs.Artifact, opts Options) error {
	p := printer{opts, bufio.NewWriter(w), store}
	p.header(a)
	files := filesOf(a.Changes)
	if err := p.stat(files); err != nil {
		return err
	}
	if !opts.StatOnly {
		p.line(Plain, "")
		if err := p.diffs(files); err != nil {
			return err
		}
	}
	return p.out.Flush()
}

// Diff writes the diff alone.
func Diff(w io.Writer, store *refs.Store, changes []artifact.Change, opts Options) error {
	p := printer{opts, bufio.NewWriter(w), store}
	if err := p.diffs(filesOf(changes)); err != nil {
		return err
	}
	return p.out.Flush()
}

func (p printer) header(a *refs.Artifact) {
	p.line(Yellow, "proposal %s", a.ID)
	for _, field := range [][2]string{
		{"Proposer:", a.Proposer + " (claimed)"},
		{"Date:", a.Time.UTC().Format(time.RFC3339)},
		{"Run:", a.Run}, {"Task:", a.Task},
		{"After:", a.Predecessor.Short()}, {"Replaces:", a.Supersedes.Short()}, {"Undoes:", a.Undoes.Short()},
	} {
		if field[1] != "" {
			p.line(Plain, "%-9s %s", field[0], field[1])
		}
	}
	p.line(Plain, "")
	for text := range strings.SplitSeq(a.Message, "\n") {
		p.line(Plain, "    %s", text)
	}
	p.line(Plain, "")
}

func (p printer) stat(files []file) error {
	type row struct {
		name, remark   string
		added, removed int
	}
	rows := make([]row, len(files))
	var width, most, added, removed int
	for i, f := range files {
		b, err := f.read(p.store, p.Text)
		if err != nil {
			return err
		}
		r := row{name: f.Path.String(), remark: f.remark(b), added: b.count('+'), removed: b.count('-')}
		if f.from != f.Path {
			r.name = f.from.String() + " => " + r.name
		}
		rows[i], added, removed = r, added+r.added, removed+r.removed
		width, most = max(width, min(utf8.RuneCountInString(r.name), 50)), max(most, r.added+r.removed)
	}
	const barWidth = 24
	bar := func(style Style, mark string, n int) string {
		if most > barWidth && n > 0 {
			n = max(n*barWidth/most, 1)
		}
		return p.Paint(style, strings.Repeat(mark, n))
	}
	for _, r := range rows {
		text := fmt.Sprintf(" %-*s | %*d %s%s", width, r.name, len(fmt.Sprint(most)), r.added+r.removed, bar(Green, "+", r.added), bar(Red, "-", r.removed))
		_, _ = p.out.WriteString(strings.TrimRight(text, " ") + r.remark + "\n")
	}
	p.line(Plain, " %s changed, %s(+), %s(-)", plain.Count(len(files), "file"), plain.Count(added, "insertion"), plain.Count(removed, "deletion"))
	return nil
}

// remark says in the diffstat what the count of lines cannot.
func (f file) remark(b body) string {
	var remarks []string
	switch {
	case !f.Before.Exists():
		remarks = append(remarks, "new")
	case !f.After.Exists():
		remarks = append(remarks, "deleted")
	}
	if f.After.Exists() && f.After.Mode != f.Before.Mode && (f.Before.Exists() || f.After.Mode != artifact.Regular) {
		remarks = append(remarks, map[artifact.Mode]string{
			artifact.Regular: "plain file", artifact.Executable: "executable", artifact.Symlink: "symlink", artifact.Submodule: "submodule",
		}[f.After.Mode])
	}
	if b.hidden != "" {
		remarks = append(remarks, strings.ToLower(b.hidden)+", not shown")
	}
	if len(remarks) == 0 {
		return ""
	}
	return " (" + strings.Join(remarks, ", ") + ")"
}

func (p printer) diffs(files []file) error {
	for _, f := range files {
		b, err := f.read(p.store, p.Text)
		if err != nil {
			return err
		}
		p.fileHeader(f, b)
		for _, h := range hunksOf(b.lines) {
			p.hunk(h)
		}
		if _, err := p.out.Write(nil); err != nil {
			return err
		}
	}
	return nil
}

func (p printer) fileHeader(f file, b body) {
	oldName, newName := "a/"+f.from, "b/"+f.Path
	p.line(Bold, "diff --git %s %s", oldName, newName)
	switch {
	case f.from != f.Path:
		p.line(Bold, "rename from %s", f.from)
		p.line(Bold, "rename to %s", f.Path)
	case !f.Before.Exists():
		p.line(Bold, "new file mode %s", f.After.Mode)
		oldName = "/dev/null"
	case !f.After.Exists():
		p.line(Bold, "deleted file mode %s", f.Before.Mode)
		newName = "/dev/null"
	case f.Before.Mode != f.After.Mode:
		p.line(Bold, "old mode %s", f.Before.Mode)
		p.line(Bold, "new mode %s", f.After.Mode)
	case f.After.Mode == artifact.Symlink:
		p.line(Yellow, "This is a symlink; the lines below are its targets.")
	}
	if b.hidden != "" {
		p.line(Yellow, "%s file, NOT SHOWN: %d -> %d bytes. Add --text to read it.", b.hidden, f.Before.Size, f.After.Size)
		if f.After.Exists() {
			p.line(Plain, "BLAKE3 %s", f.After.Digest)
		}
	}
	if b.notice != "" {
		p.line(Yellow, "%s", b.notice)
	}
	if len(b.lines) > 0 {
		p.line(Bold, "--- %s", oldName)
		p.line(Bold, "+++ %s", newName)
	}
}

func (p printer) hunk(h hunk) {
	p.line(Cyan, "@@ -%s +%s @@", span(h.oldStart, h.oldCount), span(h.newStart, h.newCount))
	styles := map[byte]Style{'-': Red, '+': Green}
	for _, l := range h.lines {
		text, complete := strings.CutSuffix(l.text, "\n")
		p.line(styles[l.mark], "%c%s", l.mark, text)
		if !complete {
			p.line(Plain, `\ No newline at end of file`)
		}
	}
}

// span writes a range as a unified diff does, given the lines before it.
func span(before, count int) string {
	switch count {
	case 0:
		return fmt.Sprintf("%d,0", before)
	case 1:
		return fmt.Sprint(before + 1)
	}
	return fmt.Sprintf("%d,%d", before+1, count)
}
