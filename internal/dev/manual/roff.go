package main

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// pages returns the source of each man page by its name.
func (ref reference) pages(date time.Time) map[string]string {
	groups := map[string][]entry{}
	for _, e := range ref.commands {
		groups[e.page()] = append(groups[e.page()], e)
	}
	pages := map[string]string{"neutron": ref.overview(date)}
	for name, group := range groups {
		pages[name] = commandPage(name, group, date)
	}
	return pages
}

func (ref reference) overview(date time.Time) string {
	p := newPage("neutron", "land exactly what was approved, once, and prove it", date)
	p.request(".SH SYNOPSIS")
	p.synopsis(entry{name: "neutron", operands: "COMMAND [ARGUMENT...]", flags: ref.intro.flags})
	p.request(".SH DESCRIPTION")
	p.text("Anyone may propose a change to a Git repository. A person approves those exact bytes with an SSH signature.",
		"Apply writes them once, and verify proves it from any clone.",
		"Start with `neutron init`, or see the whole story with `neutron demo`.")
	p.request(".PP")
	p.text(ref.intro.text...)
	p.request(".SH OPTIONS")
	p.flags(ref.intro.flags)
	p.request(".SH COMMANDS")
	for _, e := range ref.commands {
		p.item(e.name, e.text[0])
	}
	p.request(".SH SEE ALSO")
	p.text("Each command has a page, such as `neutron-propose`(1), which covers its subcommands too.",
		"The rest of the manual is in /usr/share/doc/neutron/docs, or in docs in the release archive.")
	return p.String()
}

func commandPage(name string, group []entry, date time.Time) string {
	var subcommands []string
	summary := ""
	for _, e := range group {
		if words := strings.Fields(e.name); len(words) > 2 {
			subcommands = append(subcommands, words[2])
		} else {
			summary = e.summary()
		}
	}
	if summary == "" {
		summary = strings.Join(subcommands, ", ")
	}
	p := newPage(name, summary, date)
	p.request(".SH SYNOPSIS")
	for _, e := range group {
		p.synopsis(e)
	}
	p.request(".SH DESCRIPTION")
	for _, e := range group {
		options, example := ".SH OPTIONS", ".SH EXAMPLE"
		if len(group) > 1 {
			p.request(".SS " + escape(e.name))
			options, example = "", ".PP"
		}
		p.text(e.text...)
		if len(e.flags) > 0 && options != "" {
			p.request(options)
		}
		p.flags(e.flags)
		p.request(example + "\n.EX")
		for _, line := range e.example {
			p.request(escape(line))
		}
		p.request(".EE")
	}
	p.request(".SH SEE ALSO\n.BR neutron (1)")
	return p.String()
}

type page struct{ strings.Builder }

// newPage turns hyphenation off, which would break flags and paths.
func newPage(name, summary string, date time.Time) *page {
	p := &page{}
	fmt.Fprintf(&p.Builder, ".nr HY 0\n.TH %s 1 %s neutron \"Neutron Manual\"\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n",
		escape(strings.ToUpper(name)), date.UTC().Format(time.DateOnly), escape(name), escape(summary))
	return p
}

func (p *page) request(line string) { p.WriteString(line + "\n") }

func (p *page) synopsis(e entry) {
	operands := e.operands
	if len(e.flags) > 0 {
		operands = "[OPTION...] " + operands
	}
	p.request(strings.TrimSpace(`\fB`+escape(e.name)+`\fR `+escape(operands)) + "\n.br")
}

var (
	code = regexp.MustCompile("`(.*?)`")
	link = regexp.MustCompile(`\[([^]]*)\]\((.*?)\)`)
)

func (p *page) text(lines ...string) {
	for _, line := range lines {
		p.request(code.ReplaceAllString(escape(link.ReplaceAllString(line, "$1 ($2)")), `\fB$1\fR`))
	}
}

func (p *page) item(tag, meaning string) {
	p.request(".TP\n\\fB" + escape(tag) + `\fR`)
	p.text(meaning)
}

func (p *page) flags(flags []flag) {
	for _, f := range flags {
		p.item(f.synopsis, f.meaning)
	}
}

// glyphs keeps roff from typesetting characters that readers paste into a shell.
var glyphs = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "~", `\(ti`, "^", `\(ha`)

func escape(text string) string {
	if strings.HasPrefix(text, ".") {
		return `\&` + glyphs.Replace(text)
	}
	return glyphs.Replace(text)
}
