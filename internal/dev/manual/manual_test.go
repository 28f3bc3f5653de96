package main

import (
	"bytes"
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
	reference := string(text) + awkward
	pages, err := manPages(reference, time.Unix(0, 0))
	if err != nil {
		t.Fatal(err)
	}
	shown := map[string]string{}
	for name, source := range pages {
		groff := exec.Command("groff", "-man", "-ww", "-Tutf8", "-P-cbou")
		var warnings strings.Builder
		groff.Stdin, groff.Stderr = bytes.NewReader(source), &warnings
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
	for _, section := range strings.Split(reference, "\n## ")[1:] {
		lines := strings.Split(section, "\n")
		page := "neutron-" + strings.Fields(lines[0])[1]
		want("neutron", lines[2])
		want(page, "1970-01-01")
		for _, line := range lines[1:] {
			if row, isFlag := strings.CutPrefix(line, "| `"); isFlag {
				want(page, strings.Replace(strings.TrimSuffix(row, " |"), "` | ", "", 1))
			} else if !strings.HasPrefix(line, "|") && !strings.HasPrefix(line, "```") {
				want(page, line)
			}
		}
	}
	want("neutron", "-C DIR run as if started in DIR", "Flags may come before or after arguments")
	want("neutron-propose", "neutron propose [OPTION...] [PATH...]")
	want("neutron-completion", "neutron completion bash|zsh|fish")
}

func TestStraySectionIsRefused(t *testing.T) {
	for _, section := range []string{"Notes\n\nText.\n\n```sh\nls\n```\n", "neutron list\n\nList them.\n"} {
		if _, err := manPages("# Commands\n\n## "+section, time.Unix(0, 0)); err == nil {
			t.Errorf("accepted %q", section)
		}
	}
}
