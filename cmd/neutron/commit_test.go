package main

import "testing"

func TestCommitting(t *testing.T) {
	runScripts(t, "committing", scriptCommands{
		"put": putLines, "change": landLines, "byhand": commitLines, "remote": makeRemote, "passes": rangePasses, "fails": rangeFails,
	})
}
