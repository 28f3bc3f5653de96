package worktree

import (
	"io/fs"
	"syscall"
	"time"
)

func sameChangeTime(info fs.FileInfo, indexed time.Time) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && time.Unix(stat.Ctimespec.Unix()).Equal(indexed)
}
