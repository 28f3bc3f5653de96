package patch

import (
	"mime"
	"net/mail"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
	"golang.org/x/text/encoding/charmap"
)

type commit struct{ subject, body string }

const (
	maxHeaderLines = 1000
	hintPlainMail  = "give the output of plain `git format-patch`, or decode the mail with `git mailinfo`"
)

var (
	mboxLine    = lazy(`^From \S+ +\w{3} \w{3} +\d+ \d\d:\d\d`)
	headerLine  = lazy(`^([A-Za-z][\w-]*:|[ \t])`) // a field, or its continuation
	coverLetter = lazy(`^\[[^\]]*\b0+/\d+\]`)
	statTotal   = lazy(`^ \d+ files? changed`)
	statSummary = lazy(`^ (create mode|delete mode|mode change|rename|copy|rewrite) `)
	gitVersion  = lazy(`^\d+\.\d+\.\d+`)
)

func (p *parser) atMbox() bool {
	line := p.peek(0)
	return strings.HasPrefix(line, "From ") && mboxLine.matches(line) && headerLine.matches(p.peek(1))
}

// atMailHeaders spots a mail that was saved without its mailbox line.
func (p *parser) atMailHeaders() bool {
	if line := p.peek(0); !strings.HasPrefix(line, "From: ") && !strings.HasPrefix(line, "Subject: ") {
		return false
	}
	start := p.pos
	header, err := p.mailHeader()
	p.pos = start
	return err == nil && header.Get("Subject") != ""
}

// atSignature spots Git's default signature, which no hunk can hold.
func (p *parser) atSignature() bool {
	line := p.peek(0)
	return (line == "-- " || line == "--") && gitVersion.matches(p.peek(1))
}

// mailHeader consumes a mail's header fields.
func (p *parser) mailHeader() (mail.Header, error) {
	var fields strings.Builder
	for n := 0; n < maxHeaderLines && headerLine.matches(p.peek(0)); n++ {
		fields.WriteString(p.next() + "\n")
	}
	message, err := mail.ReadMessage(strings.NewReader(fields.String() + "\n"))
	if err != nil {
		return nil, invalid("the mail header before line %d is malformed", p.lineNumber()).Next(hintPlainMail)
	}
	return message.Header, nil
}

// mail reads a mail's headers and message, and stops where its diff starts.
func (p *parser) mail() error {
	p.endDiff()
	p.inLog, p.last = true, previousChange{}
	p.mbox = p.atMbox()
	if p.mbox {
		p.next()
	}
	header, err := p.mailHeader()
	if err != nil {
		return err
	}
	subject := decodeWords(header.Get("Subject"))
	bodyStart := p.pos
	parts := p.findDiff()
	if coverLetter.matches(subject) {
		return nil
	}
	encoding := strings.ToLower(header.Get("Content-Transfer-Encoding"))
	kind, params, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if encoding == "base64" || encoding == "quoted-printable" || strings.HasPrefix(kind, "multipart/") || params["format"] == "flowed" {
		return invalid("the mail %q is MIME-encoded or holds its patch as an attachment", excerpt(subject)).Next(hintPlainMail)
	}
	if parts.diffstats > 1 {
		return invalid("the mail %q holds two patches, and one may be part of its message", excerpt(subject)).
			Next("remove the one that is not meant, or use `git diff --binary`")
	}
	var body strings.Builder
	for p.pos = bodyStart; p.pos < parts.messageEnd && !p.done(); {
		body.WriteString(p.next() + "\n")
	}
	p.commits = append(p.commits, commit{cleanSubject(subject), decodeBody(body.String(), params["charset"])})
	p.pos, p.noDiffstat = parts.diffStart, parts.diffstats == 0
	return nil
}

type mailParts struct {
	messageEnd, diffStart int64
	diffstats             int
}

// findDiff reads to the end of a mail to find its diff. A message may itself
// hold diffs and "---" lines, so the surest sign is the diffstat before the diff.
func (p *parser) findDiff() mailParts {
	const none = -1
	start := p.pos
	var parts mailParts
	var rule, signature int64 = none, none
	var found, inStat, afterStat bool
	for !p.done() && !p.atMbox() && (p.mbox || !found || !p.atMailHeaders()) {
		at, line := p.pos, p.peek(0)
		switch header := strings.HasPrefix(line, gitHeader) || p.atFileHeader(); {
		case header && afterStat:
			parts, found = mailParts{rule, at, parts.diffstats + 1}, true
		case header && !found && rule != none:
			parts, found = mailParts{messageEnd: rule, diffStart: rule}, true
		case header && !found:
			parts, found = mailParts{messageEnd: at, diffStart: at}, true
		case line == "---":
			rule = at
		case line == "-- ":
			signature = at
		}
		afterStat = inStat && line == ""
		inStat = rule != none && strings.HasPrefix(line, " ") && (statTotal.matches(line) || inStat && statSummary.matches(line))
		p.next()
	}
	if found {
		return parts
	}
	// The body is read again as prose, which refuses diffs of other kinds.
	parts = mailParts{messageEnd: p.pos, diffStart: start}
	if rule != none {
		parts.messageEnd = rule
	} else if signature != none {
		parts.messageEnd = signature
	}
	return parts
}

// cleanSubject drops "Re:" and "[PATCH n/m]". The library sees the subject
// alone, since it fails on dates and authors that do not matter here.
func cleanSubject(subject string) string {
	subject = strings.NewReplacer("\r", " ", "\n", " ").Replace(subject)
	header, err := gitdiff.ParsePatchHeader("From -\nSubject: "+subject+"\n\n.", gitdiff.WithSubjectCleanMode(gitdiff.SubjectCleanPatchOnly))
	if err != nil {
		return subject
	}
	return header.Title
}

func decodeWords(field string) string {
	var decoder mime.WordDecoder
	if decoded, err := decoder.DecodeHeader(field); err == nil {
		return decoded
	}
	return field
}

func decodeBody(body, charset string) string {
	if strings.EqualFold(charset, "iso-8859-1") {
		body, _ = charmap.ISO8859_1.NewDecoder().String(body) // every byte is valid
	}
	body = strings.TrimLeft(body, "\n")
	// `git format-patch --from` names the author in the body.
	if first, rest, _ := strings.Cut(body, "\n\n"); strings.HasPrefix(first, "From: ") && !strings.Contains(first, "\n") {
		body = rest
	}
	return strings.TrimRight(body, " \t\n")
}

func summarise(commits []commit) string {
	switch len(commits) {
	case 0:
		return ""
	case 1:
		return strings.TrimSpace(commits[0].subject + "\n\n" + commits[0].body)
	}
	var message strings.Builder
	message.WriteString(commits[0].subject + "\n")
	for _, c := range commits {
		message.WriteString("\n- " + c.subject)
	}
	return message.String()
}
