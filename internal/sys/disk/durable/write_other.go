//go:build !linux

package durable

import "os"

// StartWriting does nothing here.
func StartWriting(*os.File) {}

// SyncFileSystem is not supported on these systems.
func SyncFileSystem(string) (done bool, err error) { return false, nil }
