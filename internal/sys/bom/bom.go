// Package bom strips the UTF-8 byte order mark that some editors put at the start of a file.
package bom

// Mark is U+FEFF in UTF-8.
const Mark = "\uFEFF"

// Has reports whether text starts with the mark.
func Has[T ~string | ~[]byte](text T) bool {
	return len(text) >= len(Mark) && string(text[:len(Mark)]) == Mark
}

// Trim returns text without a leading mark.
func Trim[T ~string | ~[]byte](text T) T {
	if Has(text) {
		return text[len(Mark):]
	}
	return text
}
