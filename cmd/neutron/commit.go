package main

func ownCommitCommands() []command { return nil }
