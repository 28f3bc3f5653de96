package main

// openCalls continue pipelineCalls.
var openCalls = []string{
	"propose -m Look --set look.txt=edit.txt", "!open $ID", "difftool $ID --extcmd true", "withdraw $ID",
}
