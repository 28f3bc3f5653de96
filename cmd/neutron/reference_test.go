package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

const referenceIntro = `# Commands

<!-- Made from the command table by: go test ./cmd/neutron -run TestReference -update -->

Flags may come before or after arguments, and ` + "`--`" + ` ends them. An ID is any unique prefix of a
proposal's id; at a terminal, and without ` + "`--yes` or `--json`" + `, it may be left out if only one proposal fits.
Bare ` + "`neutron`" + ` says what is waiting. Results go to stdout and everything else to stderr, where a terminal
also shows the progress of work that takes over a second. Colour follows the terminal,
` + "`NO_COLOR` and `color.ui`" + `. [Errors and JSON](errors.md) lists the exit statuses.

`

func TestReference(t *testing.T) {
	var page strings.Builder
	page.WriteString(referenceIntro)
	page.WriteString(flagTable(globalFlags))
	describeCommands(t, &page, "neutron", commands())
	const name = "../../docs/commands.md"
	if *update {
		if err := os.WriteFile(name, []byte(page.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if stored, err := os.ReadFile(name); err != nil || string(stored) != page.String() {
		t.Fatalf("%s is stale (%v); run: go test ./cmd/neutron -run TestReference -update", name, err)
	}
}

func describeCommands(t *testing.T, page *strings.Builder, prefix string, table []command) {
	for _, cmd := range table {
		name := prefix + " " + cmd.name
		if describeCommands(t, page, name, cmd.subcommands); cmd.run == nil {
			continue
		}
		if !strings.Contains(cmd.example, name) {
			t.Errorf("%s has no example of its own", name)
		}
		fmt.Fprintf(page, "\n## %s\n\n%s%s.\n", strings.TrimSpace(name+" "+cmd.operands), strings.ToUpper(cmd.summary[:1]), cmd.summary[1:])
		if cmd.details != "" {
			fmt.Fprintf(page, "%s\n", cmd.details)
		}
		fmt.Fprintf(page, "\n```sh\n%s\n```\n", cmd.example)
		if len(cmd.flags) > 0 {
			fmt.Fprintf(page, "\n%s", flagTable(cmd.flags))
		}
	}
}

func flagTable(flags []cli.Flag) string {
	table := "| Flag | Meaning |\n|---|---|\n"
	for _, flag := range flags {
		synopsis, usage, _ := strings.Cut(describeFlag(flag), "\t")
		table += fmt.Sprintf("| `%s` | %s |\n", synopsis, usage)
	}
	return table
}
