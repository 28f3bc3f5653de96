package patch

import (
	"io"
)

// newFile checks the hunks of a new file and returns a File that streams them.
func (e *editor) newFile() (File, error) {
	c := e.change
	var size, endings int64
	ended := true
	for i := range c.hunks {
		h := &c.hunks[i]
		in := h.addedLines()
		count := 0
		for ; !in.done(); count++ {
			l := in.hunkLine()
			switch {
			case !ended:
				return File{}, e.misplacedMarker(i + 1)
			case l.bare:
				e.report("read empty lines as added lines")
			case l.op != '+':
				return File{}, invalid("%s: hunk %d expects the line %q, but the file is new", e.path, i+1, excerpt(l.text)).
					Next(`start every line of a new file with "+"`)
			}
			size += int64(len(l.text))
			if ended = l.newline; ended {
				endings++
			}
		}
		if in.err != nil {
			return File{}, in.err
		}
		e.reportCounts(h, i+1, 0, count)
	}
	withEnding := func(ending string) File {
		return File{Size: size + endings*int64(len(ending)), Open: func() (io.ReadCloser, error) {
			return io.NopCloser(addedText(c.hunks, ending)), nil
		}}
	}
	// Saving a patch with CRLF hides a new file's own endings, but not its id.
	if c.hunks[0].body.style.crlf && !isNullID(c.newID) {
		file := withEnding("\r\n")
		if same, err := file.hasID(c.newID); same || err != nil {
			return file, err
		}
	}
	return withEnding("\n"), nil
}

func (h *hunk) addedLines() *scanner {
	body := h.body
	body.to = h.shortEnd
	return body.scan()
}

func addedText(hunks []hunk, ending string) io.Reader {
	in := span{}.scan()
	return &pieceReader{next: func(buffer []byte) ([]byte, error) {
		for in.done() {
			if in.err != nil || len(hunks) == 0 {
				return nil, in.end()
			}
			in, hunks = hunks[0].addedLines(), hunks[1:]
		}
		l := in.hunkLine()
		if buffer = append(buffer, l.text...); l.newline {
			buffer = append(buffer, ending...)
		}
		return buffer, nil
	}}
}
