package diff

import (
	"strings"
	"unicode"
)

// ChangedWords marks the bytes of a removed line and of the line added in its
// place that the other lacks. It returns nil for lines that have too little in
// common for that to help.
func ChangedWords(removed, added string) (inRemoved, inAdded []bool) {
	const longest = 2000
	if len(removed) > longest || len(added) > longest {
		return nil, nil
	}
	common, blank := 0, 0
	for _, word := range compare(wordPerLine(removed), wordPerLine(added)) {
		text := strings.TrimSuffix(word.Text, "\n")
		for range len(text) {
			if word.Mark != Added {
				inRemoved = append(inRemoved, word.Mark == Removed)
			}
			if word.Mark != Removed {
				inAdded = append(inAdded, word.Mark == Added)
			}
		}
		if word.Mark == Same && strings.TrimSpace(text) == "" {
			blank += len(text)
		} else if word.Mark == Same {
			common += len(text)
		}
	}
	if common*5 < (min(len(removed), len(added))-blank)*2 {
		return nil, nil
	}
	return bridge(removed, inRemoved), bridge(added, inAdded)
}

func wordPerLine(text string) string {
	var out strings.Builder
	start, inWord := 0, false
	for i, r := range text {
		isWord := r == '_' || unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
		if i > 0 && (!isWord || !inWord) {
			out.WriteString(text[start:i] + "\n")
			start = i
		}
		inWord = isWord
	}
	return out.String() + text[start:] + "\n"
}

// bridge joins changed words that have only a space between them.
func bridge(text string, changed []bool) []bool {
	for i := 1; i < len(changed)-1; i++ {
		changed[i] = changed[i] || text[i] == ' ' && changed[i-1] && changed[i+1]
	}
	return changed
}
