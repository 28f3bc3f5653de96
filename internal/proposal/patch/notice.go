package patch

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// comparison is what the parser knows of a diff between two directories. Diff translates its notices of
// skipped files, so they are recognised by the directories that they name and not by their words.
type comparison struct {
	oldRoot, newRoot string
	afterCommand     bool   // the last line was diff's own command line
	lastText         string // a notice can come before the roots are known
}

// learnRoots learns the two directories from the labels of a file in them.
func (c *comparison) learnRoots(before, after string) error {
	afterCommand := c.afterCommand
	c.afterCommand = false
	tail := sharedSuffix(before, after)
	slash := strings.IndexByte(after[len(after)-tail:], '/')
	if !afterCommand || slash < 0 || before == after {
		return nil
	}
	c.oldRoot, c.newRoot = before[:len(before)-tail+slash], after[:len(after)-tail+slash]
	return c.checkNotice(c.lastText)
}

// checkNotice refuses a line of text that has the shape of "Only in DIR: NAME" or of
// "Binary files OLD and NEW differ".
func (c *comparison) checkNotice(line string) error {
	c.lastText = line
	if c.oldRoot == "" || c.newRoot == "" {
		return nil
	}
	afterOld, afterNew := afterWord(line, c.oldRoot), afterWord(line, c.newRoot)
	rest := cmp.Or(afterOld, afterNew)
	colon := strings.IndexAny(rest, ":：")
	namesFile := colon >= 0 && strings.Trim(rest[colon:], ":： ") != ""
	// The Hebrew translation has no colon, and puts the directory first.
	namesFile = namesFile || (strings.HasPrefix(line, c.oldRoot) || strings.HasPrefix(line, c.newRoot)) &&
		strings.ContainsFunc(rest, func(r rune) bool { return unicode.Is(unicode.Hebrew, r) })
	if !namesFile && (!strings.HasPrefix(afterOld, "/") || !strings.HasPrefix(afterNew, "/")) {
		return nil
	}
	return invalid("the line %q seems to be diff's notice of a file that the patch does not hold", excerpt(line)).
		Next("make the patch again with `diff -ruN`, or with `git diff --no-index --binary`; if the line is a remark, remove it")
}

// afterWord returns what follows word in line, preferring a place where a path
// goes on, or "" if line does not hold it as a word of its own.
func afterWord(line, word string) (found string) {
	// Scripts without spaces put their letters right beside a name.
	joins := func(r rune) bool { return unicode.In(r, unicode.Latin, unicode.Digit) }
	for at := 0; ; at++ {
		i := strings.Index(line[at:], word)
		if i < 0 {
			return found
		}
		at += i
		rest := line[at+len(word):]
		previous, _ := utf8.DecodeLastRuneInString(line[:at])
		next, _ := utf8.DecodeRuneInString(rest)
		switch {
		case joins(previous) || previous == '/' || joins(next):
		case next == '/':
			return rest
		default:
			found = cmp.Or(found, rest)
		}
	}
}
