//go:build !linux

package proc

// HideMemory does nothing on this system.
func HideMemory() {}
