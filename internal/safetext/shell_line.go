package safetext

import "strings"

// ShellLine quotes a command as a shell would read it.
func ShellLine(command []string) string {
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = ShellWord(word)
	}
	return strings.Join(words, " ")
}
