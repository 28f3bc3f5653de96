//go:build !linux && !darwin

package proc

import "errors"

// Traceable says that processes can be identified on this system.
const Traceable = false

func inspect(int) (id Identity, parent int, err error) { return Identity{}, 0, errors.ErrUnsupported }

func peerOf(int) (pid, uid int, err error) { return 0, 0, errors.ErrUnsupported }
