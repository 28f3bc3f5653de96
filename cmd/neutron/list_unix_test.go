//go:build unix

package main

import "testing"

func TestQueueScripts(t *testing.T) { runScripts(t, "queue", nil) }
