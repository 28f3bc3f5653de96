package main

var feedbackCalls = []string{
	"propose -m Asked --delete edit.txt", "!request-changes $ID", "request-changes $ID -m Again", "wait $ID --feedback", "!reply $ID x -m No", "withdraw $ID",
}
