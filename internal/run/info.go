// Package run starts a command as a delegate, and tells a process whether it
// is one.
package run

// ID names a run, through all its generations.
type ID string

// Info describes a live run.
type Info struct {
	ID   ID
	Task string
}
