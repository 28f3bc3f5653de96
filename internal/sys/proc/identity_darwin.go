package proc

import (
	"os"

	"golang.org/x/sys/unix"
)

// Traceable says that processes can be identified on this system.
const Traceable = true

func inspect(pid int) (id Identity, parent int, err error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Identity{}, 0, err
	}
	const zombie = 5
	if info.Proc.P_stat == zombie {
		return Identity{}, 0, os.ErrProcessDone
	}
	return Identity{pid, uint64(info.Proc.P_starttime.Nano())}, int(info.Eproc.Ppid), nil
}

func peerOf(socket int) (pid, uid int, err error) {
	cred, err := unix.GetsockoptXucred(socket, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, 0, err
	}
	pid, err = unix.GetsockoptInt(socket, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return pid, int(cred.Uid), err
}
