package main

import "testing"

// reviewCalls continue pipelineCalls. What the UI itself does is checked at a terminal.
var reviewCalls = []string{"review --help"}

func TestReviewScripts(t *testing.T) { runScripts(t, "review", nil) }
