package main

func reviewCommands() []command { return nil }
