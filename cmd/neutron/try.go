package main

func tryCommands() []command { return nil }
