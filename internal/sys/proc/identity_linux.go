package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Traceable says that processes can be identified on this system.
const Traceable = true

func inspect(pid int) (id Identity, parent int, err error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return Identity{}, 0, err
	}
	// The process chooses its own name, which may hold spaces and brackets.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	const parentField, startField = 1, 19
	if len(fields) <= startField {
		return Identity{}, 0, fmt.Errorf("the status of process %d is cut short", pid)
	}
	if state := fields[0][0]; state == 'Z' || state == 'X' {
		return Identity{}, 0, os.ErrProcessDone
	}
	parent, parentErr := strconv.Atoi(string(fields[parentField]))
	start, startErr := strconv.ParseUint(string(fields[startField]), 10, 64)
	return Identity{pid, start}, parent, errors.Join(parentErr, startErr)
}

func peerOf(socket int) (pid, uid int, err error) {
	cred, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, 0, err
	}
	return int(cred.Pid), int(cred.Uid), nil
}
