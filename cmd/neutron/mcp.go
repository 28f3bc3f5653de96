package main

func mcpCommands() []command { return nil }
