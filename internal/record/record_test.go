package record

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/neutron/neutron/internal/fault"
)

func read(data string) ([]string, error) {
	r := NewReader([]byte(data), "test")
	values := append([]string{Need(r, "a", Text), Maybe(r, "b", Text)}, All(r, "c", Text)...)
	return values, r.Close()
}

func TestEveryByteSurvives(t *testing.T) {
	for b := range 256 {
		one := string([]byte{byte(b)})
		want := []string{one, "", one + "41", " " + one + one}
		w := NewWriter("test")
		Put(w, "a", want[0])
		Put(w, "b", want[1])
		PutAll(w, "c", want[2:])
		if got, err := read(string(w.Bytes())); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
		if bytes.Count(w.Bytes(), []byte("\n")) != 4 || bytes.ContainsFunc(w.Bytes(), func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') }) {
			t.Errorf("%q is not four lines of printable ASCII", w.Bytes())
		}
	}
}

func TestOneSpelling(t *testing.T) {
	for _, header := range []string{"", "neutron test\n", "neutron test 0\n", "neutron test 01\n", "neutron test 1 \n", "neutron test 1\r\n", "neutron tests 1\n", "\ufeffneutron test 1\n"} {
		if _, err := read(header + "a x\n"); err == nil {
			t.Errorf("the header %q passed", header)
		}
	}
	for _, body := range []string{
		"", "a x", "a\n", "a \n", "a x\n\n", "a x\r\n", "a x\na x\n", "b x\na x\n", "a x\nc x\nb x\n", "a x\nb \n", "a x\nd x\n", "A x\n",
		"a %41\n", "a %0a\n", "a %\n", "a %0\n", "a %+A\n", "a %GG\n", "a é\n", "a \t\n", "a \x7f\n",
	} {
		if _, err := read("neutron test 1\n" + body); err == nil {
			t.Errorf("the body %q passed", body)
		}
	}
}

func TestNewerVersionIsNamed(t *testing.T) {
	if _, err := read("neutron test 2\nanything at all"); !fault.Is(err, fault.UnsupportedRepository) || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}

func TestSealCatchesDamage(t *testing.T) {
	w := NewWriter("test")
	Put(w, "a", "value")
	sealed := w.Sealed()
	open := func(data []byte) error {
		r := NewReader(data, "test")
		Need(r, "a", Text)
		return r.CloseSealed()
	}
	if err := open(sealed); err != nil {
		t.Fatal(err)
	}
	for i := range sealed {
		flipped := slices.Clone(sealed)
		if flipped[i] ^= 1; open(flipped) == nil || open(sealed[:i]) == nil {
			t.Errorf("damage at byte %d passed", i)
		}
	}
}

func checkParser[T any](t *testing.T, parse Parser[T], good string, bad ...string) {
	t.Helper()
	if _, err := parse(good); err != nil {
		t.Error(err)
	}
	for _, text := range bad {
		if _, err := parse(text); err == nil {
			t.Errorf("%q passed", text)
		}
	}
}

func TestValues(t *testing.T) {
	checkParser(t, Number, "0", "", "-1", "-0", "+1", "01", "1_0", "9223372036854775808")
	checkParser(t, Time, "2026-01-02T03:04:05Z", "2026-01-02T03:04:05.0Z", "2026-01-02T3:04:05Z", "2026-02-30T03:04:05Z", "2026-01-02T03:04:05+00:00")
	checkParser(t, Hex[string], "0f", "", "0F", "0g0", "0 0")
	checkParser(t, Digest[string], Sum(nil), Sum(nil)[1:], Sum(nil)+"0", strings.ToUpper(Sum(nil)))
	checkParser(t, Nonce[string], Random(), Sum(nil))
	checkParser(t, OneOf("yes", "no"), "no", "", "No")
}
