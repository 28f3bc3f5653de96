package warn

import "strings"

const (
	digits    = "0123456789"
	upper     = "ABCDEFGHIJKLMNOPQRSTUVWXYZ" + digits
	alnum     = "abcdefghijklmnopqrstuvwxyz" + upper
	urlSafe   = alnum + "-_"
	beginsPEM = "-----BEGIN "
)

// tokenShapes are a prefix and then at least so many characters of an alphabet.
var tokenShapes = []struct {
	what     string
	prefixes []string
	alphabet string
	least    int
}{
	{"an AWS access key", []string{"AKIA", "ASIA"}, upper, 16},
	{"a GitHub token", []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_"}, alnum, 36},
	{"a GitHub token", []string{"github_pat_"}, urlSafe, 50},
	{"a GitLab token", []string{"glpat-"}, urlSafe, 20},
	{"a Slack token", []string{"xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"}, urlSafe, 24},
	{"a Slack webhook", []string{"hooks.slack.com/services/"}, alnum + "/", 40},
	{"a Stripe key", []string{"sk_live_", "rk_live_"}, alnum, 24},
	{"a Google API key", []string{"AIza"}, urlSafe, 35},
	{"an Anthropic key", []string{"sk-ant-"}, urlSafe, 40},
	{"an OpenAI key", []string{"sk-proj-", "sk-svcacct-", "sk-admin-"}, urlSafe, 40},
	{"an npm token", []string{"npm_"}, alnum, 36},
	{"a PyPI token", []string{"pypi-AgE"}, urlSafe, 50},
	{"a Hugging Face token", []string{"hf_"}, alnum, 34},
	{"a JSON web token", []string{"eyJhbGci", "eyJ0eXAi"}, urlSafe + ".", 60},
}

// secretsIn names what it finds, and never quotes it.
func secretsIn(text string) []finding {
	var findings []finding
	// each calls match with what follows every prefix that starts a word.
	each := func(prefix string, kind Kind, what string, match func(rest string) bool) {
		for from := 0; ; {
			i := strings.Index(text[from:], prefix)
			if i < 0 {
				return
			}
			at := from + i
			from = at + len(prefix)
			inWord := at > 0 && strings.IndexByte(alnum, text[at-1]) >= 0 && (at < 2 || text[at-2] != '\\')
			if (!inWord || prefix == beginsPEM) && match(text[from:min(from+100, len(text))]) {
				findings = append(findings, finding{kind, at, what})
			}
		}
	}
	each(beginsPEM, PrivateKey, "a private key", func(rest string) bool {
		label, _, closed := strings.Cut(rest, "-----")
		return closed && strings.Contains(label, "PRIVATE KEY")
	})
	each("PuTTY-User-Key-File-", PrivateKey, "a private key", func(rest string) bool { return strings.HasPrefix(strings.TrimLeft(rest, digits), ": ") })
	each("AGE-SECRET-KEY-1", PrivateKey, "a private key", func(rest string) bool { return looksRandom(rest, upper, 58) })
	for _, shape := range tokenShapes {
		for _, prefix := range shape.prefixes {
			each(prefix, Token, "what looks like "+shape.what, func(rest string) bool { return looksRandom(rest, shape.alphabet, shape.least) })
		}
	}
	return findings
}

// looksRandom is false for the placeholders that manuals use.
func looksRandom(rest, alphabet string, least int) bool {
	body := rest[:len(rest)-len(strings.TrimLeft(rest, alphabet))]
	if len(body) < least || strings.HasSuffix(body, "EXAMPLE") {
		return false
	}
	distinct := map[rune]bool{}
	for _, r := range body {
		distinct[r] = true
	}
	return len(distinct) > 5
}
