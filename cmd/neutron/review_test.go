package main

// reviewCalls continue pipelineCalls.
var reviewCalls []string
