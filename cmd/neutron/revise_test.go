package main

// reviseCalls continue pipelineCalls.
var reviseCalls []string
