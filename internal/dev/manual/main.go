// Manual turns the command reference into man pages for a release: one for
// neutron, and one for each command together with its subcommands.
//
//	go run ./internal/dev/manual docs/commands.md DIR 2026-01-02T03:04:05Z
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/cpuguy83/go-md2man/v2/md2man"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 3 {
		return errors.New("usage: manual REFERENCE DIR TIME")
	}
	text, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	date, err := time.Parse(time.RFC3339, args[2])
	if err != nil {
		return err
	}
	pages, err := manPages(string(text), date)
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return write(args[1], pages)
}

// write replaces the pages in dir, so that none outlives its command.
func write(dir string, pages map[string][]byte) error {
	old, err := filepath.Glob(filepath.Join(dir, "neutron*.1.gz"))
	for _, name := range old {
		err = errors.Join(err, os.Remove(name))
	}
	if err := errors.Join(err, os.MkdirAll(dir, 0o777)); err != nil {
		return err
	}
	for name, text := range pages {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write(text)
		if err := errors.Join(err, w.Close(), os.WriteFile(filepath.Join(dir, name+".1.gz"), packed.Bytes(), 0o666)); err != nil {
			return err
		}
	}
	return nil
}

var (
	commandSection = regexp.MustCompile(`\A(neutron ([a-z][a-z-]*)( [a-z][a-z-]*)?)(.*)\n\n(.+)\n(?s:.*)\n` + "```sh\n")
	tableHead      = regexp.MustCompile(`(?m)^\| Flag .*\n\|-.*\n`)
	flagRow        = regexp.MustCompile("(?m)^\\| (`.*?`) \\| (.*) \\|$")
)

// overview is the Markdown of neutron(1) below its name: the reference's introduction, then the commands.
const overview = "## SYNOPSIS\n\n`neutron` [OPTION...] COMMAND [ARGUMENT...]\n\n## DESCRIPTION\n\n" +
	"Anyone may propose a change to a Git repository. A person approves those exact bytes with an SSH signature.\n" +
	"Apply writes them once, and verify proves it from any clone.\n" +
	"Start with `neutron init`, or see the whole story with `neutron demo`.\n%s\n## COMMANDS\n\n%s## SEE ALSO\n\n" +
	"Each command has a page, such as `neutron-propose`(1), which covers its subcommands too.\n" +
	"The rest of the manual is in /usr/share/doc/neutron/docs, or in docs in the release archive.\n"

// manPages splits the reference at its commands, and returns the roff of each page by its name.
func manPages(reference string, date time.Time) (map[string][]byte, error) {
	// A table does not wrap well on a terminal, so the flags become definition lists.
	reference = flagRow.ReplaceAllString(strings.ReplaceAll(reference, "\r\n", "\n"), "$1\n: $2\n")
	sections := strings.Split(reference, "\n## ")

	var index string
	summaries, synopses, descriptions := map[string][]string{}, map[string]string{}, map[string]string{}
	for _, section := range sections[1:] {
		title, body, _ := strings.Cut(section, "\n")
		match := commandSection.FindStringSubmatch(section)
		if match == nil {
			return nil, fmt.Errorf("the section %q is not a command with a summary and an example", title)
		}
		command, page, subcommand, operands, summary := match[1], "neutron-"+match[2], match[3], match[4], match[5]
		index += fmt.Sprintf("`%s`\n: %s\n\n", command, summary)
		if tableHead.MatchString(body) {
			operands = " [OPTION...]" + operands
		}
		synopses[page] += fmt.Sprintf("`%s`%s\n\n", command, operands)
		if subcommand == "" {
			summaries[page] = []string{strings.ToLower(summary[:1]) + strings.TrimSuffix(summary[1:], ".")}
		} else {
			summaries[page] = append(summaries[page], subcommand[1:])
		}
		if strings.Count(reference, "\n## neutron "+match[2]) > 1 { // the page covers several commands
			body = "### " + command + "\n" + tableHead.ReplaceAllString(body, "")
		} else {
			body = strings.Replace(body, "```sh", "## EXAMPLE\n\n```sh", 1)
		}
		descriptions[page] += body + "\n"
	}

	render := func(name, summary, body string) []byte {
		const head = "# %s 1 %s neutron \"Neutron Manual\"\n\n## NAME\n\n%s - %s\n\n%s"
		body = tableHead.ReplaceAllString(body, "## OPTIONS\n\n")
		roff := md2man.Render(fmt.Appendf(nil, head, strings.ToUpper(name), date.UTC().Format(time.DateOnly), name, summary, body))
		return append([]byte(".nr HY 0\n"), roff...) // hyphenation would break flags and paths
	}
	_, intro, _ := strings.Cut(sections[0], "-->")
	pages := map[string][]byte{"neutron": render("neutron", "land exactly what was approved, once, and prove it", fmt.Sprintf(overview, intro, index))}
	for page, summary := range summaries {
		body := fmt.Sprintf("## SYNOPSIS\n\n%s## DESCRIPTION\n\n%s## SEE ALSO\n\n`neutron`(1)\n", synopses[page], descriptions[page])
		pages[page] = render(page, strings.Join(summary, ", "), body)
	}
	return pages, nil
}
