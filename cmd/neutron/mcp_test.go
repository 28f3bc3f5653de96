package main

// mcpCalls continue pipelineCalls.
var mcpCalls []string
