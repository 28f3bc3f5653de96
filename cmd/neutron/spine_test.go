package main

import "testing"

func TestSpine(t *testing.T) { runScripts(t, "spine", nil) }
