//go:build !darwin

package draft

import "errors"

// clone is not needed on Linux, where io.Copy shares blocks if the file system can.
func clone(_, _ string) error { return errors.ErrUnsupported }
