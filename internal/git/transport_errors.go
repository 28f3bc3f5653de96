package git

import (
	"errors"
	"slices"
	"strings"
)

// PackRejected reports whether a push failed because the remote, once reached, did not
// accept the objects. It has to match git's messages, since every failed push has the same exit status.
func PackRejected(err error) bool {
	messages := []string{"unpack failed", "unpack error", "pack exceeds", "send-pack:", "pack-objects", "index-pack"}
	exit, ok := errors.AsType[*exitError](err)
	return ok && slices.ContainsFunc(messages, func(message string) bool { return strings.Contains(exit.stderr, message) })
}
