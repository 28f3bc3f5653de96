package lease

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/neutron/neutron/verify"
)

type clocked struct {
	*Lease
	now time.Time
	log []Transition
}

func newLease() *clocked {
	c := &clocked{now: time.Now()}
	c.Lease = &Lease{Run: "run-a", Generation: 1, Now: func() time.Time { return c.now }, Observe: func(t Transition) { c.log = append(c.log, t) }}
	return c
}

var agentTerms = Terms{"rules", verify.PromoteAgent}

func TestLifeIsShorterOnRequestAndNeverLonger(t *testing.T) {
	for asked, want := range map[time.Duration]time.Duration{0: 300 * time.Second, 5 * time.Second: 5 * time.Second, time.Hour: 300 * time.Second, -1: 300 * time.Second} {
		l := newLease()
		token := l.Recover(agentTerms)
		l.now = l.now.Add(time.Minute)
		if err := l.Promote(token, agentTerms, asked); err != nil {
			t.Fatal(err)
		}
		if l.now = l.now.Add(want - 1); l.Status().State != Verified || l.Status().Seconds != 1 {
			t.Errorf("asked for %s: just before the end it is %+v", asked, l.Status())
		}
		if l.now = l.now.Add(1); l.Status().State != Unverified || l.log[len(l.log)-1] != (Transition{Verified, Unverified, Expired}) {
			t.Errorf("asked for %s: at the end it is %+v", asked, l.Status())
		}
	}
}

func TestTokenIsBoundToRunAndGeneration(t *testing.T) {
	for name, move := range map[string]func(*Lease){"run": func(l *Lease) { l.Run = "run-b" }, "generation": func(l *Lease) { l.Generation++ }} {
		l := newLease()
		token := l.Recover(agentTerms)
		if move(l.Lease); l.Promote(token, agentTerms, 0) == nil {
			t.Errorf("the token served another %s", name)
		}
	}
}

func TestTokenDoesNotPrint(t *testing.T) {
	token := newLease().Recover(agentTerms)
	if text := fmt.Sprintf("%v %s %q", token, token, token); strings.Contains(text, string(token)) {
		t.Errorf("printed %s", text)
	}
}

// The model knows only what has happened since the last recovery.
func TestLeaseFollowsItsModel(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		l, tokens := newLease(), []Token{"", "nlt_guess"}
		terms := Terms{"first", rapid.SampledFrom([]verify.Promoter{verify.PromoteAgent, verify.PromoteHuman, verify.PromoteNever}).Draw(t, "promote")}
		var m struct {
			read              Terms
			promoted, granted bool
			since             time.Time
		}
		forget := func() { m.read, m.promoted, m.granted = Terms{}, false, false }
		live := func() bool { return m.promoted && (m.granted || terms.Promote == verify.PromoteAgent) }
		step := func(done *bool) {
			if *done = true; m.read != terms {
				forget()
			} else if live() {
				m.since = l.now
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"recover": func(*rapid.T) { forget(); tokens, m.read, m.since = append(tokens, l.Recover(terms)), terms, l.now },
			"end":     func(*rapid.T) { forget(); l.End(Compacted) },
			"edit":    func(*rapid.T) { terms.Digest += "+" },
			"promote": func(t *rapid.T) {
				i := len(tokens) - 1 - rapid.IntRange(0, len(tokens)-1).Draw(t, "back")
				_ = l.Promote(tokens[i], terms, 0)
				if i == len(tokens)-1 && m.read != (Terms{}) && !m.promoted && terms.Promote != verify.PromoteNever {
					step(&m.promoted)
				}
			},
			"grant": func(*rapid.T) {
				_ = l.Grant(terms, 0)
				if m.read != (Terms{}) && !live() && terms.Promote == verify.PromoteHuman {
					step(&m.granted)
				}
			},
			"wait": func(t *rapid.T) {
				l.now = l.now.Add(time.Duration(rapid.IntRange(0, 310).Draw(t, "seconds")) * time.Second)
				if (live() || !m.promoted) && l.now.Sub(m.since) >= MaxLife {
					forget()
				}
			},
			"": func(t *rapid.T) {
				if state := l.Status().State; (state == Verified) != live() || (state == Unverified) != (m.read == Terms{}) {
					t.Fatalf("the lease is %s, and the model %+v", state, m)
				}
			},
		})
		for _, transition := range l.log {
			if transition.From == Unverified && transition.To != Pending {
				t.Fatalf("it went %s", transition)
			}
		}
	})
}
