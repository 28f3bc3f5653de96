//go:build linux || darwin

package main

import "testing"

func TestTrying(t *testing.T) { runScripts(t, "trying", nil) }
