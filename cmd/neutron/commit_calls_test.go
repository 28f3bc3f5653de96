package main

// commitCalls continue pipelineCalls. A commit that needs an attestation is two calls, and
// an uninstall that succeeds leaves no log.
var commitCalls = []string{"hooks pre-commit", "!commit -m Nothing", "commit --amend -m Reworded", "!uninstall"}
