package patch

import (
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
)

// maxParts bounds the memory that a patch of tiny hunks can claim.
const maxParts = 2_000_000

// parser finds the changes in a patch and vets the text between them.
type parser struct {
	*scanner
	patch *Patch
	diff  []*change // the diff being read

	commits    []commit
	mbox       bool // mails start at mailbox lines, not at header fields
	inLog      bool // in a mailbox or a log, where text around a diff is expected
	noDiffstat bool // no diffstat marks where this mail's message ends
	fence      fence
	last       previousChange
	dirs       comparison

	paths       map[artifact.Path]bool
	parts       int
	binaryBytes int64
}

func parse(text span, patch *Patch) error {
	p := &parser{scanner: text.scan(), patch: patch, paths: map[artifact.Path]bool{}}
	var err error
	if first := p.peek(0); strings.Contains(first, "\r@@") || strings.Contains(first, "\r*** ") {
		return invalid("the patch's lines end in CR alone").Next("save it with LF or CRLF line endings")
	}
	if strings.Contains(p.peek(0)+p.peek(1), "\x00") {
		return invalid("the patch starts with NUL bytes: it is UTF-16 without a byte order mark, UTF-32, or not text").Next(hintUTF8)
	}
	blank := true
	for !p.done() && err == nil {
		p.style = anyStyle
		blank = blank && strings.TrimSpace(p.peek(0)) == ""
		err = p.element()
	}
	p.endDiff()
	switch {
	case p.err != nil:
		return p.err
	case err != nil:
		return err
	case blank:
		return invalid("the patch is empty").
			Next("check the command that made it; `git diff` leaves out staged and untracked files")
	case len(patch.diffs) == 0:
		return invalid("the input holds no patch").
			Next("give a git diff, a mailbox, a unified diff (`diff -u`) or a `*** Begin Patch` envelope")
	}
	patch.message = summarise(p.commits)
	return nil
}

var logHeader = lazy(`^commit [0-9a-f]{7,64}( \(.*\))?$`)

// element reads one file's change, one envelope, the head of one mail, or one
// line of other text.
func (p *parser) element() error {
	line := p.peek(0)
	indent := len(line) - len(strings.TrimLeft(line, " "))
	if p.inLog {
		indent = 0 // Git indents messages, notes and interdiffs.
	}
	p.style.indent = indent
	switch line = line[indent:]; {
	case strings.HasPrefix(line, gitHeader):
		return p.section(p.gitChange)
	case p.atFileHeader():
		return p.section(p.plainChange)
	case strings.TrimSpace(line) == beginPatch:
		return p.envelope()
	}
	p.style.indent = 0
	switch {
	case p.atMbox(), !p.mbox && p.atMailHeaders():
		return p.mail()
	case logHeader.matches(p.peek(0)):
		p.endDiff()
		p.inLog, p.last = true, previousChange{}
		p.next()
		return nil
	}
	return p.prose()
}

// section reads one file's change in the style of its first line.
func (p *parser) section(read func() (*change, error)) error {
	if p.noDiffstat && len(p.diff) > 0 && p.last.end != p.pos {
		return invalid("line %d: cannot tell whether the diff of %s is part of the commit message", p.lineNumber(), p.diff[0].name()).
			Next("make the mailbox again with `git format-patch --stat`")
	}
	p.adoptStyle()
	p.last = previousChange{}
	c, err := read()
	if err != nil {
		return err
	}
	p.last.change, p.last.end = c, p.pos
	if p.done() && len(c.hunks) > 0 && !p.endsInNewline() {
		p.patch.repairs.add("added the newline that the patch's last line lacked")
	}
	return p.add(c)
}

func (p *parser) endsInNewline() bool { return p.raw(p.to-1) == "\n" }

func (p *parser) adoptStyle() {
	raw := p.raw(p.pos)
	p.style.crlf = strings.HasSuffix(raw, "\r\n")
	_, _, _, p.style.colour = cutColour(raw)
	if p.style.crlf {
		p.patch.repairs.add("read the patch's CRLF line endings as LF")
	}
	if p.style.colour {
		p.patch.repairs.add("removed colour codes from the patch")
	}
	if p.style.indent > 0 {
		p.patch.repairs.add("removed the patch's indentation")
	}
}

// add records a change, and checks the limits that need no base.
func (p *parser) add(c *change) error {
	p.diff = append(p.diff, c)
	p.paths[c.name()] = true
	if c.action == rename {
		p.paths[c.source] = true
	}
	if len(p.paths) > artifact.MaxChanges {
		return tooManyPaths()
	}
	if c.binary != nil {
		p.binaryBytes += c.binary.resultSize
		if err := checkSize(c.name(), c.binary.resultSize, p.binaryBytes); err != nil {
			return err
		}
	}
	return p.countPart()
}

func (p *parser) countPart() error {
	if p.parts++; p.parts > maxParts {
		return fault.New(fault.LimitExceeded, "the patch has more than %d hunks and file headers", maxParts).
			Next("split it into several proposals")
	}
	return nil
}

func (p *parser) endDiff() {
	if len(p.diff) > 0 {
		p.patch.diffs = append(p.patch.diffs, p.diff)
		p.diff = nil
	}
}
