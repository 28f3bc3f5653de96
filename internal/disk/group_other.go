//go:build !unix

package disk

// InheritGroup implements FS. There are no groups to inherit here.
func (OS) InheritGroup(_, _ Place) {}
