package main

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

func switchFlag(name, usage string) cli.Flag { return &cli.BoolFlag{Name: name, Usage: usage} }

func textFlag(name, usage string) cli.Flag { return &cli.StringFlag{Name: name, Usage: usage} }

func listFlag(name, usage string, aliases ...string) cli.Flag {
	return repeatable{&cli.StringSliceFlag{Name: name, Aliases: aliases, Usage: usage, KeepSpace: true}}
}

// repeatable is a flag that may be given more than once.
type repeatable struct{ *cli.StringSliceFlag }

func (f repeatable) String() string { return describeFlag(f) }

func durationFlag(name, usage string) cli.Flag { return &cli.DurationFlag{Name: name, Usage: usage} }

func messageFlag(usage string) cli.Flag { return listFlag("message", usage, "m") }

func waitFlag() cli.Flag {
	return durationFlag("wait", "wait up to `DURATION` for another neutron to finish")
}

// describeFlag returns a flag's line of help: its synopsis, a tab and its use.
// A word of the use in backquotes names the value.
func describeFlag(flag cli.Flag) string {
	var synopsis []string
	for _, name := range slices.Backward(flag.Names()) {
		synopsis = append(synopsis, strings.Repeat("-", min(len(name), 2))+name)
	}
	text := strings.Join(synopsis, ", ")
	usage := flag.(cli.DocGenerationFlag).GetUsage()
	if parts := strings.Split(usage, "`"); len(parts) == 3 {
		text, usage = text+" "+parts[1], strings.Join(parts, "")
	}
	return text + "\t" + usage
}
