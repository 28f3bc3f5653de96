package main

func reviseCommands() []command { return nil }
