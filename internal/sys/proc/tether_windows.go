package proc

import "time"

// Tether does nothing here, where children inherit no locks.
func Tether(string) (release func()) { return func() {} }

// AwaitTethered returns at once.
func AwaitTethered(string, time.Duration) {}
