// Package lfs recognises Git LFS pointers.
package lfs

import "regexp"

// MaxPointerBytes is the most that the LFS specification lets a pointer hold.
const MaxPointerBytes = 1024

// Pointer binds a large file by its hash.
type Pointer struct{ OID, Size string }

var pointerText = regexp.MustCompile(`\Aversion https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n)*oid (sha256:[0-9a-f]{64})\nsize ([0-9]+)\n\z`)

// Parse reports whether data is a pointer, and what it points at.
func Parse(data []byte) (Pointer, bool) {
	if len(data) > MaxPointerBytes {
		return Pointer{}, false
	}
	match := pointerText.FindSubmatch(data)
	if match == nil {
		return Pointer{}, false
	}
	return Pointer{string(match[1]), string(match[2])}, true
}
