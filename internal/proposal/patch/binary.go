package patch

import (
	"bufio"
	"compress/zlib"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/neutron/neutron/artifact"
)

const binaryHeader = "GIT binary patch"

// binary is a binary hunk: deflated data in lines of base 85.
type binary struct {
	data       span
	size       int64 // of the inflated data
	delta      bool
	sourceSize int64 // of the file that a delta was made from
	resultSize int64
}

var binaryHunkHeader = lazy(`^(literal|delta) (\d{1,18})\s*$`)

// binary reads a binary hunk, and passes over the one for the reverse direction.
func (p *parser) binary(c *change) error {
	p.next()
	b := p.binaryHunk()
	if b == nil {
		return damagedBinary(c.name(), errors.New("it has no literal or delta line"))
	}
	p.binaryHunk()
	c.binary, b.resultSize = b, b.size
	if !b.delta {
		return nil
	}
	if err := checkSize(c.name(), b.size, 0); err != nil {
		return err
	}
	var err error
	if _, b.sourceSize, b.resultSize, err = b.openDelta(); err != nil {
		return damagedBinary(c.name(), err)
	}
	return nil
}

func (p *parser) binaryHunk() *binary {
	m := binaryHunkHeader.groups(p.peek(0))
	if m == nil {
		return nil
	}
	p.next()
	size, _ := strconv.ParseInt(m[2], 10, 64) // The pattern admits only what fits.
	start, end := p.pos, p.pos
	for dataLength(p.next()) > 0 {
		end = p.pos
	}
	p.pos = end
	if p.peek(0) == "" {
		p.next()
	}
	return &binary{data: p.between(start, end), size: size, delta: m[1] == "delta"}
}

func damagedBinary(path artifact.Path, cause error) error {
	if errors.As(cause, &sourceError{}) {
		return cause
	}
	return invalid("the binary data for %s is damaged: %w", path, cause).Next(hintRegenerate)
}

// dataLength returns how many bytes a line of base 85 holds, or 0 if it is none.
func dataLength(line string) int {
	n := 0
	switch {
	case line == "":
	case line[0] >= 'A' && line[0] <= 'Z':
		n = int(line[0]-'A') + 1
	case line[0] >= 'a' && line[0] <= 'z':
		n = int(line[0]-'a') + 27
	}
	if len(line) != 1+(n+3)/4*5 {
		return 0
	}
	return n
}

// base85Digits maps a character of Git's alphabet to its value plus one.
var base85Digits = sync.OnceValue(func() *[256]byte {
	const alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	var digits [256]byte
	for c := range digits {
		digits[c] = byte(strings.IndexByte(alphabet, byte(c)) + 1)
	}
	return &digits
})

func appendBase85(out []byte, line string) ([]byte, error) {
	end := len(out) + dataLength(line)
	if end == len(out) {
		return nil, errors.New("a line has the wrong length")
	}
	digits := base85Digits()
	for i := 1; i < len(line); i += 5 {
		var word uint32
		for _, c := range []byte(line[i : i+5]) {
			if digits[c] == 0 {
				return nil, errors.New("a line is not in base 85")
			}
			word = word*85 + uint32(digits[c]-1)
		}
		out = append(out, byte(word>>24), byte(word>>16), byte(word>>8), byte(word))
	}
	return out[:end], nil
}

// inflate streams the hunk's data.
func (b *binary) inflate() (io.Reader, error) {
	in := b.data.scan()
	deflated := &pieceReader{next: func(buffer []byte) ([]byte, error) {
		if in.done() {
			return nil, in.end()
		}
		return appendBase85(buffer, in.next())
	}}
	inflated, err := zlib.NewReader(bufio.NewReader(deflated))
	if err != nil {
		return nil, noEOF(err)
	}
	return &sizedReader{inflated, b.size}, nil
}

// result returns the content that the hunk makes of old. Nothing is read yet.
func (b *binary) result(path artifact.Path, old File) File {
	return File{Size: b.resultSize, Open: func() (io.ReadCloser, error) {
		r, err := b.open(old)
		if err != nil {
			return nil, damagedBinary(path, err)
		}
		return binaryReader{r, path}, nil
	}}
}

func (b *binary) open(old File) (io.ReadCloser, error) {
	if b.delta {
		return b.applyDelta(old)
	}
	data, err := b.inflate()
	return io.NopCloser(data), err
}

// binaryReader names the file in its errors.
type binaryReader struct {
	io.ReadCloser
	path artifact.Path
}

func (r binaryReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damagedBinary(r.path, err)
	}
	return n, err
}
