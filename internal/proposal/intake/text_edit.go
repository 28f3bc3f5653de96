package intake

import (
	"strings"
	"unicode/utf8"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/sys/bom"
)

const crlf = "\r\n"

func withLF(text string) string { return strings.ReplaceAll(text, crlf, "\n") }

func mostlyCRLF(text string) bool { return 2*strings.Count(text, crlf) > strings.Count(text, "\n") }

// apply makes the edit. number is its position among the edits of the path. LF and CRLF match each other, and
// new lines get the file's line ends, unless the old text itself has the file's carriage returns.
func (e TextEdit) apply(path artifact.Path, number int, text string) (string, error) {
	refuse := func(problem, hint string) error {
		return fault.New(fault.InvalidInput, "%s: edit %d: %s", path, number, problem).Next("%s", hint)
	}
	body, old, fresh := bom.Trim(text), e.Old, e.New
	if bom.Has(text) {
		old, fresh = bom.Trim(old), bom.Trim(fresh)
	}
	literal := strings.Contains(old, "\r") && strings.Contains(body, old)
	searched := body
	if !literal {
		searched, old, fresh = withLF(body), withLF(old), withLF(fresh)
	}
	switch first := strings.Index(searched, old); {
	case old == "":
		return "", refuse("the old text is empty", "quote the text to replace, or give the whole file")
	case first < 0:
		return "", refuse("the old text is not in the file", "read the file again and copy the text exactly, white space included; each edit sees the result of those before it")
	case !e.All && strings.Contains(searched[first+1:], old):
		return "", refuse("the old text occurs more than once", "quote more of the lines around it, or ask to replace all")
	case !utf8.ValidString(body) && utf8.RuneCountInString(fresh) < len(fresh):
		return "", refuse("the file is not UTF-8, and the new text is not ASCII", "use a patch in the file's own encoding")
	case int64(len(body))+int64(strings.Count(searched, old))*int64(len(fresh)-len(old)) > maxTextBytes:
		return "", tooLargeToEdit(path)
	}
	if literal {
		return text[:len(text)-len(body)] + strings.ReplaceAll(body, old, fresh), nil
	}
	return text[:len(text)-len(body)] + replaceLoosely(body, searched, old, fresh), nil
}

// replaceLoosely replaces in body each occurrence of old in searched, which is
// body with LF line ends. Lines that old and fresh share at their start and
// their end keep their bytes.
func replaceLoosely(body, searched, old, fresh string) string {
	head, tail := sharedEnds(old, fresh)
	added := fresh[head : len(fresh)-tail]
	addedCRLF := strings.ReplaceAll(added, "\n", crlf)
	// take returns the part of body that the next n bytes of searched stand for.
	rest := body
	take := func(n int) string {
		end := 0
		for range n {
			if strings.HasPrefix(rest[end:], crlf) {
				end++
			}
			end++
		}
		taken := rest[:end]
		rest, searched = rest[end:], searched[n:]
		return taken
	}
	var out strings.Builder
	lineEnd, inCRLF := -1, mostlyCRLF(body)
	for at := strings.Index(searched, old); at >= 0; at = strings.Index(searched, old) {
		out.WriteString(take(at + head))
		if here := len(body) - len(rest); here > lineEnd { // new lines end as this one does
			if lineEnd = len(body); strings.Contains(rest, "\n") {
				lineEnd = here + strings.IndexByte(rest, '\n')
				inCRLF = strings.HasSuffix(body[:lineEnd], "\r")
			}
		}
		if inCRLF {
			out.WriteString(addedCRLF)
		} else {
			out.WriteString(added)
		}
		take(len(old) - head - tail)
		out.WriteString(take(tail))
	}
	return out.String() + rest
}

// sharedEnds counts the bytes that two texts share at their start and, of the
// rest, at their end.
func sharedEnds(a, b string) (head, tail int) {
	shorter := min(len(a), len(b))
	for head < shorter && a[head] == b[head] {
		head++
	}
	for head+tail < shorter && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}
