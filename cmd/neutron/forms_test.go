//go:build unix

package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/fault"
)

func savedAsUTF16(text string, bigEndian bool) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if bigEndian {
			unit = unit<<8 | unit>>8
		}
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

// TestEveryFormIsOneArtifact gives one change in every way there is. An open
// proposal is found again only if every byte of the change is the same.
func TestEveryFormIsOneArtifact(t *testing.T) {
	t.Parallel()
	const poem = "one\n\ntwo é\nthree\n"
	p := newProposer(t).start("src/poem.txt", poem, "gone.txt", "gone\n")
	p.Git("switch", "--quiet", "--create", "topic")
	p.Write("src/poem.txt", "one\n\n2 é\nthree\n")
	p.Commit("Use a digit")
	p.Write("new.txt", "new\n")
	p.Git("rm", "--quiet", "gone.txt")
	p.Commit("Replace a file")
	p.Git("switch", "--quiet", "main")
	p.Git("clone", "--quiet", "--branch=main", "--separate-git-dir=../old.git", ".", "../old")
	p.Git("clone", "--quiet", "--branch=topic", "--separate-git-dir=../new.git", ".", "../new")
	diff := func(options ...string) string {
		return p.Git(slices.Concat(options, []string{"main", "topic"})...) + "\n"
	}
	text := diff("diff")
	damaged := func(old, replacement string) string {
		if !strings.Contains(text, old) {
			t.Fatalf("the diff has no %q", old)
		}
		return strings.Replace(text, old, replacement, 1)
	}
	want := p.propose("--from", "main..topic").ID

	for name, form := range map[string]struct{ text, repair string }{
		"git diff":          {text, ""},
		"no prefix":         {diff("diff", "--no-prefix"), ""},
		"custom prefix":     {diff("diff", "--src-prefix=before/", "--dst-prefix=after/it/"), ""},
		"mnemonic prefix":   {p.Git("-c", "diff.mnemonicPrefix", "diff", "-R", "topic") + "\n", ""},
		"no context":        {diff("diff", "-U0"), ""},
		"mailbox":           {p.Git("format-patch", "--stdout", "main..topic") + "\n", ""},
		"envelope":          {"*** Begin Patch\n*** Update File: src/poem.txt\n@@ one\n-two é\n+2 é\n*** Add File: new.txt\n+new\n*** Delete File: gone.txt\n*** End Patch\n", ""},
		"prose and fences":  {"Here it is:\n\n```diff\n" + text + "```\n\n- That is all.\n", "text around"},
		"CRLF":              {strings.ReplaceAll(text, "\n", "\r\n"), "CRLF"},
		"BOM":               {"\uFEFF" + text, "byte order mark"},
		"PowerShell":        {savedAsUTF16("\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n"), false), "UTF-16"},
		"UTF-16BE":          {savedAsUTF16("\uFEFF"+text, true), "UTF-16"},
		"colour":            {diff("diff", "--color=always"), "colour"},
		"wrong lines":       {damaged("@@ -1,4 +1,4 @@", "@@ -31,4 +31,4 @@"), "fits at line 1"},
		"wrong counts":      {damaged("@@ -1,4 +1,4 @@", "@@ -1,2 +1,2 @@"), "recounted"},
		"bare header":       {damaged("@@ -1,4 +1,4 @@", "@@"), "no line numbers"},
		"trimmed blank":     {damaged("\n \n", "\n\n"), "empty lines"},
		"no final newline":  {strings.TrimSuffix(text, "\n"), "last line"},
		"no final CRLF too": {strings.TrimSpace(strings.ReplaceAll(text, "\n", "\r\n")), "last line"},
	} {
		cmd := p.Command("neutron", "propose", "-m", "Change", "--patch", "-")
		var stderr strings.Builder
		cmd.Stdin, cmd.Stderr = strings.NewReader(form.text), &stderr
		out, err := cmd.Output()
		repaired := strings.Contains(stderr.String(), "note:")
		if err != nil || string(out) != want+"\n" || repaired != (form.repair != "") || !strings.Contains(stderr.String(), form.repair) {
			t.Errorf("%s: got %q (%v), want %s and a note with %q\n%s", name, out, err, want, form.repair, &stderr)
		}
	}
	for _, source := range [][]string{
		{"--dir", "../new"},
		{"--set", "src/poem.txt=../new/src/poem.txt", "--set", "new.txt=../new/new.txt", "--delete", "gone.txt"},
	} {
		if got := p.propose(source...).ID; got != want {
			t.Errorf("%q: got %s, want %s", source, got, want)
		}
	}
	t.Run("diff -ruN", func(t *testing.T) {
		p := &proposer{&testrepo.Repo{T: t, Dir: p.Dir, Env: p.Env}, p.git}
		p.need("diff")
		for _, language := range []string{"en", "fr", "de", "ja"} {
			compare := func(options string) string {
				cmd := p.Command("diff", options, "-x", ".git", "old", "new")
				cmd.Dir, cmd.Env = p.beside("."), append(slices.Clone(p.Env), "LC_ALL=C.UTF-8", "LANGUAGE="+language)
				out, _ := cmd.Output() // it fails when it finds a difference
				return p.save("plain.patch", string(out))
			}
			if got := p.propose("--patch", compare("-ruN")).ID; got != want {
				t.Errorf("%s: got %s, want %s", language, got, want)
			}
			p.wantRefusal(p.ask("propose", "-m", "Change", "--patch", compare("-ru")), fault.InvalidInput, ".txt")
		}
	})

	p.wantStatus("")
	p.Git("restore", "--source=topic", ".")
	if got := p.propose("--take").ID; got != want {
		t.Errorf("--take: got %s, want %s", got, want)
	}
	p.land(want)
	p.Git("diff", "--exit-code", "topic")
}

func TestPolicyAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	text := "# café\n" + testrepo.Policy("role = \"reader\"\n")
	for name, form := range map[string]struct{ text, cause string }{
		"CRLF":             {strings.ReplaceAll(text, "\n", "\r\n"), ""},
		"BOM":              {"\uFEFF" + text, ""},
		"no final newline": {strings.TrimSpace(text), ""},
		"UTF-16":           {savedAsUTF16("\uFEFF"+text, false), "UTF-16"},
		"Latin-1":          {strings.Replace(text, "é", "\xe9", 1), "UTF-8"},
		"CR":               {strings.ReplaceAll(text, "\n", "\r"), "line 1"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProposer(t).start(".neutron/policy.toml", form.text, "a.txt", "a\n")
			if form.cause != "" {
				p.wantRefusal(p.ask("propose", "-m", "Change", "--delete", "a.txt"), fault.InvalidInput, form.cause)
				return
			}
			p.propose("--delete", "a.txt")
			p.Git("config", "user.email", testrepo.Stranger.Email())
			p.wantRefusal(p.ask("propose", "-m", "Change", "--delete", "a.txt"), fault.CapabilityDenied, "is a reader")
		})
	}
}

func TestNamesAreLiteral(t *testing.T) {
	t.Parallel()
	names := []string{
		"*", "?.txt", "[ab].txt", ":(top)x", ":!y", "-n", "--help", "a b", " lead", "trail ", "tab\there", "line\nbreak",
		`quo"te`, `"quoted"`, `back\slash`, "naïve.txt", "日本語/語.txt", "k=v", "a,b", "$HOME", "#x", "b/b", "HEAD", "\x1b[31m",
	}
	p := newProposer(t).start("a.txt", "bystander\n", "x", "bystander\n")
	if os.WriteFile(p.beside("\xe9"), nil, 0o666) == nil {
		names = append(names, "latin-\xe9")
	}
	each := func(content string) {
		t.Helper()
		for _, name := range names {
			p.wantFile(name, content)
		}
	}
	var sets, deletes []string
	for _, name := range names {
		sets, deletes = append(sets, "--set", name+"="+p.save("content", "one\n")), append(deletes, "--delete", name)
	}
	added := p.propose(sets...)
	if !slices.Contains(added.Paths, "naïve.txt") || len(added.Paths) != len(names) {
		t.Errorf("the paths are %q", added.Paths)
	}
	p.land(added.ID)
	each("one\n")

	for _, name := range names {
		p.Write(name, "two\n")
	}
	diff := p.save("change.patch", p.Git("diff")+"\n")
	p.Write("a.txt", "edited\n")
	p.Write("x", "edited\n")
	id := p.propose(append([]string{"--take", "--"}, names...)...).ID
	each("one\n")
	p.wantStatus(" M a.txt\n M x")
	if again := p.propose("--patch", diff).ID; again != id {
		t.Errorf("the patch gives %s, and the take %s", again, id)
	}
	p.Run("neutron", "restore", id)
	each("two\n")

	p.Git("restore", ".")
	p.land(p.propose(deletes...).ID)
	if got := p.Git("ls-files"); got != ".neutron/policy.toml\na.txt\nx" {
		t.Errorf("the files left are %q", got)
	}
	p.wantStatus("")
}

func TestSettingsChangeNoResult(t *testing.T) {
	t.Parallel()
	for name, choose := range map[string]func(*proposer){"default git": func(*proposer) {}, "new git": (*proposer).useNewGit} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProposer(t)
			choose(p)
			p.start("naïve.txt", "1\n2\n3\n4\n5\n")
			p.Git("switch", "--quiet", "--create", "topic")
			p.Write("naïve.txt", "1\n2\n3\n4\nfive  \n")
			p.Write("new.txt", "new\n")
			p.Commit("Topic")
			p.Git("switch", "--quiet", "main")
			p.Write("naïve.txt", "one\n2\n3\n4\n5\n")
			p.Commit("Main")
			p.Write("untracked.txt", "here\n")
			diff := p.save("change.patch", p.Git("diff", "-U1", "topic~", "topic")+"\n")
			want := p.propose("--patch", diff).ID
			shown, usual := p.Run("neutron", "show", want), slices.Clone(p.Env)
			p.Git("replace", "topic", "main")

			for setting := range strings.FieldsSeq(`apply.whitespace=fix apply.ignoreWhitespace=change core.whitespace=trailing-space
				diff.noprefix=true diff.relative=true diff.external=false diff.algorithm=patience diff.renames=copies diff.context=0
				diff.ignoreSubmodules=all color.diff=always color.status=always core.quotePath=false core.abbrev=4 core.safecrlf=true
				core.ignoreStat=true core.trustctime=false core.checkStat=minimal core.compression=0 core.bigFileThreshold=1
				core.precomposeUnicode=true core.commentChar=C status.showUntrackedFiles=no merge.conflictStyle=zdiff3 merge.default=union
				log.showSignature=true format.pretty=oneline commit.cleanup=strip commit.verbose=true i18n.logOutputEncoding=UTF-16
				transfer.fsckObjects=true core.logAllRefUpdates=always pager.ls-files=false core.pager=false alias.ls-files=log`) {
				key, value, _ := strings.Cut(setting, "=")
				p.Git("config", "--global", key, value)
			}
			p.Env = append(p.Env, "LC_ALL=C.UTF-8", "LANGUAGE=fr", "GIT_GLOB_PATHSPECS=1", "GIT_ICASE_PATHSPECS=1",
				"GIT_EXTERNAL_DIFF=false", "GIT_DIFF_OPTS=-u0", "GIT_FLUSH=0", "GIT_TRACE=1", "GIT_CONFIG="+os.DevNull)
			for _, source := range [][]string{{"--patch", diff}, {"--from", "topic"}} {
				if got := p.propose(source...).ID; got != want {
					t.Errorf("%q: got %s, want %s", source, got, want)
				}
			}
			if got := p.Run("neutron", "show", want); got != shown {
				t.Errorf("show prints\n%s\nwant\n%s", got, shown)
			}
			p.land(want)
			p.wantFile("naïve.txt", "one\n2\n3\n4\nfive  \n")
			if got := p.propose("--take").Paths; !slices.Equal(got, []string{"untracked.txt"}) {
				t.Errorf("took %q", got)
			}
			p.Env = usual
			p.Git("diff-index", "--exit-code", "HEAD")
		})
	}
}
