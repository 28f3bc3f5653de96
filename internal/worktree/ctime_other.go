//go:build !linux && !darwin

package worktree

import (
	"io/fs"
	"time"
)

// sameChangeTime has no change time to go by here, so size and modification
// time must do.
func sameChangeTime(fs.FileInfo, time.Time) bool { return true }
