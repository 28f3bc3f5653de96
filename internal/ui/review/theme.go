package review

import (
	"image/color"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"github.com/neutron/neutron/internal/proposal/diff"
	"github.com/neutron/neutron/internal/ui/review/syntax"
)

// ink is what a piece of text means. The theme picks its colour.
type ink uint8

const (
	normal ink = iota
	quiet
	accent
	good
	bad
	caution
	inkComment
	inkString
	inkNumber
	inkKeyword
	inkName
	inks
)

var syntaxInks = [...]ink{
	syntax.Text: normal, syntax.Comment: inkComment, syntax.String: inkString,
	syntax.Number: inkNumber, syntax.Keyword: inkKeyword, syntax.Name: inkName,
}

type style struct {
	ink     ink
	mark    diff.Mark // of the line that it is on
	bold    bool
	changed bool // a word that the other side lacks
	inverse bool // an escape or the cursor, which no content can imitate
	found   bool
	struck  bool
}

// theme turns styles into escape sequences. Everything that colour says is also
// said by a character or an attribute.
type theme struct {
	profile colorprofile.Profile
	color   bool
	known   bool // the terminal has told its background
	dark    bool
}

// The terminal's own sixteen colours suit any background; the others need to know it.
var (
	basicInks = [inks]ansi.BasicColor{
		accent: ansi.Cyan, good: ansi.Green, bad: ansi.Red, caution: ansi.Yellow,
		inkComment: ansi.Cyan, inkString: ansi.Yellow, inkNumber: ansi.Cyan, inkKeyword: ansi.Magenta,
	}
	darkInks = [inks]ansi.IndexedColor{
		quiet: 245, accent: 75, good: 78, bad: 210, caution: 221, inkComment: 249, inkString: 223, inkNumber: 216, inkKeyword: 183, inkName: 117,
	}
	lightInks = [inks]ansi.IndexedColor{
		quiet: 242, accent: 26, good: 28, bad: 160, caution: 130, inkComment: 240, inkString: 94, inkNumber: 30, inkKeyword: 91, inkName: 25,
	}
)

type tint struct {
	exact   ansi.RGBColor
	indexed ansi.IndexedColor
}

// The backgrounds of an added line, its changed words, a removed line and its changed words.
var (
	darkTints  = [4]tint{{ansi.RGBColor{R: 20, G: 48, B: 32}, 235}, {ansi.RGBColor{R: 28, G: 92, B: 52}, 22}, {ansi.RGBColor{R: 60, G: 26, B: 30}, 235}, {ansi.RGBColor{R: 122, G: 40, B: 46}, 52}}
	lightTints = [4]tint{{ansi.RGBColor{R: 226, G: 250, B: 230}, 194}, {ansi.RGBColor{R: 166, G: 234, B: 182}, 157}, {ansi.RGBColor{R: 255, G: 233, B: 231}, 224}, {ansi.RGBColor{R: 255, G: 188, B: 186}, 217}}
)

func (t theme) rich() bool { return t.color && t.known && t.profile >= colorprofile.ANSI256 }

func (t theme) paint(s style, text string) string {
	var sgr ansi.Style
	edited := s.mark == diff.Added || s.mark == diff.Removed
	// Of 256 colours, none is a green or red dark enough to lie under a whole line.
	tinted := t.rich() && (!t.dark || t.profile == colorprofile.TrueColor)
	if edited && !tinted && (s.ink == normal || s.ink == inkName && !t.rich()) {
		s.ink = inkOf(s.mark)
	}
	if s.found {
		s.ink, s.inverse, edited = caution, true, false
	}
	switch {
	case s.ink == normal:
	case t.rich() && t.dark:
		sgr = sgr.ForegroundColor(darkInks[s.ink])
	case t.rich():
		sgr = sgr.ForegroundColor(lightInks[s.ink])
	case s.ink == quiet:
		sgr = sgr.Faint()
	case t.color && basicInks[s.ink] != 0:
		sgr = sgr.ForegroundColor(basicInks[s.ink])
	}
	if edited && t.rich() {
		sgr = sgr.BackgroundColor(t.background(s))
	}
	if s.bold || s.changed && !t.rich() {
		sgr = sgr.Bold()
	}
	if s.found || s.changed && !t.rich() {
		sgr = sgr.Underline(true)
	}
	if s.inverse {
		sgr = sgr.Reverse(true)
	}
	if s.struck {
		sgr = sgr.Strikethrough(true)
	}
	if len(sgr) == 0 {
		return text
	}
	return sgr.Styled(text)
}

func (t theme) background(s style) color.Color {
	tints, i := lightTints, 0
	if t.dark {
		tints = darkTints
	}
	if s.mark == diff.Removed {
		i = 2
	}
	if s.changed {
		i++
	}
	if t.profile == colorprofile.TrueColor {
		return tints[i].exact
	}
	return tints[i].indexed
}

func inkOf(mark diff.Mark) ink {
	switch mark {
	case diff.Added:
		return good
	case diff.Removed:
		return bad
	}
	return quiet
}
