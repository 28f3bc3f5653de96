package apply

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/sys/disk"
)

// image is what is on disk at a place, byte for byte and before any of git's
// conversions. The zero value means that the path does not exist.
type image struct {
	kind   imageKind
	perm   fs.FileMode // of a file
	digest artifact.Digest
}

type imageKind string

const (
	fileImage    imageKind = "file"
	linkImage    imageKind = "link"
	dirImage     imageKind = "dir"
	specialImage imageKind = "special"
)

func (i image) exists() bool { return i.kind != "" }

// vacant reports whether the place is absent or a directory.
func (i image) vacant() bool { return !i.exists() || i.kind == dirImage }

func (i image) String() string {
	if !i.exists() {
		return "-"
	}
	return fmt.Sprintf("%s:%04o:%s", i.kind, uint32(i.perm), i.digest)
}

func parseImage(s string) (image, error) {
	if s == "-" {
		return image{}, nil
	}
	parts := record.Parts(s, ":", 3)
	kind, kindErr := record.OneOf(fileImage, linkImage)(parts[0])
	perm, permErr := record.Octal(parts[1])
	digest, digestErr := record.Digest[artifact.Digest](parts[2])
	return image{kind, perm, digest}, errors.Join(kindErr, permErr, digestErr)
}

func (sys system) imageOf(p disk.Place) (image, error) {
	info, err := sys.files.Lstat(p)
	switch {
	case disk.IsAbsent(err):
		return image{}, nil
	case err != nil:
		return image{}, err
	case info.IsDir():
		return image{kind: dirImage}, nil
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := sys.files.Readlink(p)
		return image{kind: linkImage, digest: artifact.Sum([]byte(target))}, err
	case !info.Mode().IsRegular():
		return image{kind: specialImage}, nil
	}
	file, err := sys.files.Open(p)
	if disk.IsAbsent(err) { // it was removed after the Lstat
		return image{}, nil
	} else if err != nil {
		return image{}, err
	}
	defer file.Close()
	digest, err := artifact.SumReader(file)
	return image{fileImage, info.Mode().Perm(), digest}, err
}
