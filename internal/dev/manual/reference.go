package main

import (
	"fmt"
	"regexp"
	"strings"
)

// reference is docs/commands.md, which a test keeps equal to the command table.
type reference struct {
	intro    entry
	commands []entry
}

// entry is one section of the reference.
type entry struct {
	name     string // such as "neutron draft list"
	operands string
	text     []string // of a command, the first line is its summary
	example  []string
	flags    []flag
}

type flag struct{ synopsis, meaning string }

var (
	heading = regexp.MustCompile(`^(neutron(?: [a-z][a-z-]*)+)(?: (.*))?$`)
	flagRow = regexp.MustCompile("^\\| `(.*?)` \\| (.*) \\|$")
)

func parseReference(text string) (reference, error) {
	sections := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n## ")
	ref := reference{intro: parseEntry(sections[0])}
	for _, section := range sections[1:] {
		title, body, _ := strings.Cut(section, "\n")
		e, match := parseEntry(body), heading.FindStringSubmatch(title)
		if match == nil || len(e.text) == 0 || len(e.example) == 0 {
			return reference{}, fmt.Errorf("the section %q is not a command with a summary and an example", title)
		}
		e.name, e.operands = match[1], match[2]
		ref.commands = append(ref.commands, e)
	}
	return ref, nil
}

func parseEntry(body string) (e entry) {
	fenced := false
	for line := range strings.SplitSeq(body, "\n") {
		switch row := flagRow.FindStringSubmatch(line); {
		case strings.HasPrefix(line, "```"):
			fenced = !fenced
		case fenced:
			e.example = append(e.example, line)
		case row != nil:
			e.flags = append(e.flags, flag{row[1], row[2]})
		case line == "", strings.HasPrefix(line, "|"), strings.HasPrefix(line, "# "), strings.HasPrefix(line, "<!--"):
		default:
			e.text = append(e.text, line)
		}
	}
	return e
}

// page names the man page that describes the command.
func (e entry) page() string { return strings.Join(strings.Fields(e.name)[:2], "-") }

func (e entry) summary() string {
	return strings.ToLower(e.text[0][:1]) + strings.TrimSuffix(e.text[0][1:], ".")
}
