package main

import "testing"

func TestUninstalling(t *testing.T) {
	runScripts(t, "uninstalling", scriptCommands{"put": putLines, "change": landLines, "remote": makeRemote, "passes": rangePasses})
}
