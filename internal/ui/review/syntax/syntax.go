// Package syntax finds the comments, strings, numbers and keywords of a line.
// It is a guess for the eye, made from plain tables so that it adds nothing to
// the program's start.
package syntax

import (
	"path"
	"slices"
	"strings"
)

// Class is what a byte of source is part of.
type Class uint8

// The classes.
const (
	Text Class = iota
	Comment
	String
	Number
	Keyword
	Name // of a function that is called or defined, a key or a tag
)

// State is what a line leaves open for the next. The zero value starts a file.
type State uint8

// region is a comment or a string. Without a close, it ends with its line.
type region struct {
	open, close string
	class       Class
	multiline   bool
	raw         bool // a backslash escapes nothing
	afterSpace  bool // it opens only at the start of a word
}

// Language is the lexical outline of one language or family.
type Language struct {
	files    string // extensions and whole names, in lower case
	regions  []region
	keywords string // with a space at each end
	anyCase  bool
	keyEnd   string // a word before one of these bytes is a key
	tags     bool
	prose    bool
}

// For returns the language of a file, or nil.
func For(file string) *Language {
	name := strings.ToLower(path.Base(file))
	for _, key := range []string{name, path.Ext(name)} {
		for i := range languages {
			if slices.Contains(strings.Fields(languages[i].files), key) {
				return &languages[i]
			}
		}
	}
	return nil
}

// Line reads one line. Unless classes is nil, it gets the class of each byte.
func (l *Language) Line(text string, state State, classes []Class) State {
	for i := 0; i < len(text); {
		start, class := i, Text
		if state == 0 {
			if state = l.opens(text, i); state != 0 {
				i += len(l.regions[state-1].open)
			}
		}
		switch {
		case state != 0:
			r := l.regions[state-1]
			var closed bool
			if i, closed = r.end(text, i); closed || !r.multiline {
				state = 0
			}
			if class = r.class; class == String && l.endsKey(text[i:]) {
				class = Name
			}
		case isWord(text[i]):
			for i < len(text) && (isWord(text[i]) || text[i] == '-' && l.keyEnd != "" || text[i] == '.' && isDigit(text[start])) {
				i++
			}
			if classes != nil && !l.prose {
				class = l.word(text[:start], text[start:i], text[i:])
			}
		default:
			i++
		}
		for ; classes != nil && start < i; start++ {
			classes[start] = class
		}
	}
	return state
}

func (l *Language) opens(text string, i int) State {
	for n, r := range l.regions {
		if text[i] != r.open[0] || !strings.HasPrefix(text[i:], r.open) || r.afterSpace && i > 0 && !strings.ContainsRune(" \t=[(", rune(text[i-1])) {
			continue
		}
		// A lone apostrophe is a lifetime, a prime or English.
		if r.open != "'" || strings.Contains(text[i+1:], "'") {
			return State(n + 1)
		}
	}
	return 0
}

func (r region) end(text string, i int) (end int, closed bool) {
	for ; r.close != "" && i < len(text); i++ {
		if text[i] == '\\' && !r.raw {
			i++
		} else if strings.HasPrefix(text[i:], r.close) {
			return i + len(r.close), true
		}
	}
	return len(text), false
}

func (l *Language) word(before, word, after string) Class {
	if l.anyCase {
		word = strings.ToLower(word)
	}
	switch {
	case l.endsKey(after), l.tags && (strings.HasSuffix(before, "<") || strings.HasSuffix(before, "</")):
		return Name
	case isDigit(word[0]):
		return Number
	case strings.Contains(l.keywords, " "+word+" ") && !strings.HasSuffix(before, "."):
		return Keyword
	case strings.HasPrefix(after, "("):
		return Name
	}
	return Text
}

func (l *Language) endsKey(after string) bool {
	after = strings.TrimLeft(after, " ")
	return after != "" && strings.IndexByte(l.keyEnd, after[0]) >= 0 && !strings.HasPrefix(after, "://")
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

func isWord(b byte) bool {
	return isDigit(b) || b|0x20 >= 'a' && b|0x20 <= 'z' || b == '_' || b >= 0x80
}
