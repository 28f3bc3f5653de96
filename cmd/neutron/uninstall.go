package main

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops/admin"
	"github.com/neutron/neutron/internal/safetext"
)

func uninstallCommand() command {
	return command{
		name:    "uninstall",
		summary: "take neutron out of this repository",
		details: "Lists what it will remove, and asks: neutron's refs, its lines in hooks and in agents'\n" +
			"settings, its config, and its directories in all working trees. Your commits and the\n" +
			"tracked policy stay. Without a terminal or --yes, it only lists.",
		example: "neutron uninstall --remote origin",
		flags: []cli.Flag{
			textFlag("remote", "also delete neutron's refs from the remote `NAME`"),
			switchFlag("discard", "also delete taken edits and kept drafts"),
			switchFlag("yes", "remove without asking"),
		},
		run: runUninstall,
	}
}

func runUninstall(in *invocation) (*reply, error) {
	shown := false
	confirm := func(found *admin.Installation) error {
		if in.flags.Bool("yes") {
			return nil
		}
		screen, err := in.askingScreen()
		if err != nil {
			return fault.New(fault.InvalidInput, "there is no terminal to ask at").Next("run the command at a terminal, or add --yes")
		}
		shown = true
		if _, err := io.WriteString(screen, strings.Join(describeInstallation("This removes:", found), "\n")+"\n"); err != nil {
			return err
		}
		return in.ask(screen, "Remove all of that?")
	}
	req := admin.UninstallRequest{Remote: git.Remote(in.flags.String("remote")), Discard: in.flags.Bool("discard"), Confirm: confirm}
	return call(in, admin.Uninstall, req, func(res *admin.Uninstalled) {
		var lines []string
		switch {
		case res.IsEmpty():
			lines = describeInstallation("There is nothing to remove.", res.Installation)
		case shown && res.Removed:
			lines = []string{"Removed."}
		case res.Removed:
			lines = describeInstallation("Removed:", res.Installation)
		case !shown:
			lines = describeInstallation("This would remove:", res.Installation)
		}
		for _, line := range lines {
			in.print("%s", line)
		}
	})
}

// describeInstallation returns lines that are safe for a terminal.
func describeInstallation(heading string, found *admin.Installation) []string {
	lines := []string{heading}
	item := func(format string, args ...any) {
		lines = append(lines, "  "+safetext.Line(fmt.Sprintf(format, args...)))
	}
	if len(found.Refs) > 0 {
		item("%s under refs/neutron/: this clone's proposals, approvals, feedback, receipts and audit log", safetext.Count(len(found.Refs), "ref"))
	}
	if len(found.RemoteRefs) > 0 {
		item("%s under refs/neutron/ on %s, without which no new clone or CI job can verify the history", safetext.Count(len(found.RemoteRefs), "ref"), found.Remote)
	}
	for _, path := range found.Hooks {
		item("neutron's lines in %s", path)
	}
	for _, gate := range found.Gates {
		for _, path := range gate.Paths {
			item("the gate's part of %s", filepath.Join(gate.Checkout, string(path)))
		}
	}
	for _, setting := range found.Settings {
		item("the setting %s = %s", setting.Key, setting.Value)
	}
	for _, dir := range found.Dirs {
		item("the directory %s, and its checkout's spare drafts", dir)
	}
	if len(found.Open)+len(found.Taken)+len(found.Drafts) > 0 || found.Damage != "" {
		lines = append(lines, "And with it this work, which may be nowhere else:")
	}
	if found.Damage != "" {
		item("any open proposals, which cannot be listed: %s", found.Damage)
	}
	for _, p := range found.Open {
		item("the open proposal %s %s", p.ID.Short(), p.Subject)
	}
	for _, p := range found.Taken {
		item("the edits that were taken into %s %s", p.ID.Short(), p.Subject)
	}
	for _, d := range found.Drafts {
		item("the kept draft %s, in %s", d.Run, d.Dir)
	}
	if len(found.Left) > 0 {
		lines = append(lines, "Left for you to remove:")
	}
	for _, left := range found.Left {
		item("%s", left)
	}
	return lines
}
