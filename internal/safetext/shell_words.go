package safetext

import "strings"

// ShellWords splits a line as a shell would, if it has only words, quotes and
// backslashes. It is not ok if a shell would expand, redirect or assign anything.
func ShellWords(line string) (words []string, ok bool) {
	var word []byte // nil between words
	var quote byte
	for i := 0; i < len(line); i++ {
		switch b := line[i]; {
		case quote != 0 && b == quote:
			quote = 0
		case quote == '\'':
			word = append(word, b)
		case b == '\\':
			if i++; i == len(line) || line[i] == '\n' {
				return nil, false
			} else if quote != 0 && strings.IndexByte("$`\"\\", line[i]) < 0 {
				word = append(word, b)
			}
			word = append(word, line[i])
		case b == '$', b == '`':
			return nil, false
		case quote != 0:
			word = append(word, b)
		case b == '\'', b == '"':
			quote, word = b, append([]byte{}, word...)
		case strings.IndexByte("|&;<>()*?[{\n", b) >= 0, word == nil && (b == '~' || b == '#'), words == nil && b == '=':
			return nil, false
		case b != ' ' && b != '\t':
			word = append(word, b)
		case word != nil:
			words, word = append(words, string(word)), nil
		}
	}
	if word != nil {
		words = append(words, string(word))
	}
	return words, quote == 0
}
