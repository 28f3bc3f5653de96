package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// What groff shows must be what the reference says, character for character.
func TestPagesShowTheReference(t *testing.T) {
	if _, err := exec.LookPath("groff"); err != nil {
		t.Skip("groff is not installed")
	}
	text, err := os.ReadFile("../../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	const awkward = "\n## neutron odd\n\nBe odd.\n.neutron/policy.toml comes first,\n'quoted' too.\n\n```sh\nprintf 'a\\n' ~ ^ \"--b\"\n```\n"
	ref, err := parseReference(string(text) + awkward)
	if err != nil {
		t.Fatal(err)
	}
	shown, flags := map[string]string{}, len(ref.intro.flags)
	for name, source := range ref.pages(time.Unix(0, 0)) {
		groff := exec.Command("groff", "-man", "-ww", "-Tutf8", "-P-cbou")
		var warnings strings.Builder
		groff.Stdin, groff.Stderr = strings.NewReader(source), &warnings
		out, err := groff.Output()
		if err != nil || warnings.Len() > 0 {
			t.Fatalf("%s: %v\n%s", name, err, &warnings)
		}
		shown[name] = strings.Join(strings.Fields(string(out)), "")
	}
	want := func(page string, texts ...string) {
		for _, text := range texts {
			if !strings.Contains(shown[page], strings.Join(strings.Fields(text), "")) {
				t.Errorf("%s(1) lacks %q", page, text)
			}
		}
	}
	for _, e := range ref.commands {
		want("neutron", e.name+e.text[0])
		want(e.page(), e.name, e.operands, "1970-01-01")
		want(e.page(), e.text...)
		want(e.page(), e.example...)
		for _, f := range e.flags {
			want(e.page(), f.synopsis+f.meaning)
			flags++
		}
	}
	if rows := strings.Count(string(text), "\n| `-"); flags != rows {
		t.Errorf("the pages have %d flags of %d", flags, rows)
	}
	want("neutron-completion", "neutron completion bash|zsh|fish")
}

func TestStraySectionIsRefused(t *testing.T) {
	for _, section := range []string{"Notes\n\nText.\n\n```sh\nls\n```\n", "neutron list\n\nList them.\n"} {
		if _, err := parseReference("# Commands\n\n## " + section); err == nil {
			t.Errorf("accepted %q", section)
		}
	}
}
