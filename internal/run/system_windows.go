package run

import "os"

func isPrivate(string) bool { return false }

var relayed = []os.Signal{os.Interrupt}

// fromKeyboard is always true, since the console tells all its processes.
func fromKeyboard(os.Signal) bool { return true }

func asksToStop(os.Signal) bool { return true }
