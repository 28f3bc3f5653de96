// Package lease is the state machine behind the gate. A lease shows that an
// agent has read the project's rules a short while ago. It is never approval.
package lease

import (
	"crypto/subtle"
	"fmt"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/run"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/verify"
)

// MaxLife bounds a lease, and a token that waits to be used.
const MaxLife = 300 * time.Second

// State is where a lease stands.
type State string

// A lease passes through these in order, and can fall back to the first.
const (
	Unverified State = "unverified"
	Pending    State = "pending"
	Verified   State = "verified"
)

// Cause says what changed a lease's state.
type Cause string

// The causes.
const (
	Recovered    Cause = "context_recover"
	Promoted     Cause = "lease_promote"
	Granted      Cause = "granted"
	Expired      Cause = "expired"
	Revoked      Cause = "revoked"
	Compacted    Cause = "compaction"
	NewSession   Cause = "session change"
	RulesChanged Cause = "rules changed"
	RunEnded     Cause = "run ended"
)

// Token is the secret that context_recover returns. It prints as a placeholder.
type Token string

func (Token) String() string { return "(token)" }

// Terms are the rules in force, as far as a lease depends on them.
type Terms struct {
	Digest  artifact.Digest
	Promote verify.Promoter
}

// Transition is one change of state.
type Transition struct {
	From, To State
	Cause    Cause
}

func (t Transition) String() string { return fmt.Sprintf("%s to %s: %s", t.From, t.To, t.Cause) }

// Status is a lease as others may see it.
type Status struct {
	Run           run.ID         `json:"run"`
	Generation    run.Generation `json:"generation"`
	State         State          `json:"state"`
	Seconds       int            `json:"remaining_seconds"` // of a verified lease, rounded up
	AwaitingGrant bool           `json:"awaiting_grant"`
	Cause         Cause          `json:"cause,omitempty"` // of the last transition
}

// Lease is the one lease of a run's generation. It is not safe for concurrent use.
type Lease struct {
	Run        run.ID
	Generation run.Generation
	Now        func() time.Time
	Observe    func(Transition)

	cause Cause
	held  *held // nil while unverified
}

// held is the state of a pending or verified lease. Recover creates it, and ending the lease drops it.
type held struct {
	rules   artifact.Digest
	token   artifact.Digest // of the token and all that it is bound to; empty once used
	granted bool
	live    bool
	since   time.Time // the recovery, or once live the promotion
	life    time.Duration
}

const again = "call context_recover, read the rules, then call lease_promote with its token"

func refuse(format string, args ...any) *fault.Error {
	return fault.New(fault.CapabilityDenied, format, args...).Next(again)
}

// Recover ends any lease and token, and issues a token for the given terms.
func (l *Lease) Recover(terms Terms) Token {
	l.End(Recovered)
	token := Token("nlt_" + record.Random())
	l.move(Recovered, func() {
		l.held = &held{rules: terms.Digest, token: l.bind(token, terms.Digest), since: l.Now(), life: MaxLife}
	})
	return token
}

func (l *Lease) bind(token Token, rules artifact.Digest) artifact.Digest {
	return artifact.Sum(fmt.Appendf(nil, "%s %d %s %s", l.Run, l.Generation, rules, string(token)))
}

// Promote spends the token. A life of zero asks for the longest.
func (l *Lease) Promote(token Token, terms Terms, life time.Duration) error {
	switch l.expire(); {
	case terms.Promote == verify.PromoteNever:
		return Never()
	case l.held == nil || l.held.token == "":
		return refuse("no token is waiting to be used: it is spent or has lapsed, or there never was one")
	case subtle.ConstantTimeCompare([]byte(l.bind(token, l.held.rules)), []byte(l.held.token)) != 1:
		return refuse("that is not the token that context_recover last returned in this run")
	}
	l.held.token = ""
	return l.advance(Promoted, terms, life)
}

// Never is the refusal under a policy that gives no leases.
func Never() *fault.Error {
	return fault.New(fault.CapabilityDenied, "this project gives agents no lease").
		Next("read with the read-only tools, and send your change with the propose tool")
}

// Grant is a person's consent, before or after the agent's promotion.
func (l *Lease) Grant(terms Terms, life time.Duration) error {
	switch l.expire(); {
	case terms.Promote != verify.PromoteHuman:
		return fault.New(fault.InvalidInput, "the policy has gate.promote = %q, so there is nothing to grant", terms.Promote).
			Next(`set it to "human" in %s to have agents wait for you`, verify.PolicyPath)
	case l.state() != Pending:
		return fault.New(fault.InvalidInput, "the lease of %s is %s, and only a pending one can be granted", l.Run, l.state()).
			Next("wait until the agent has called context_recover")
	}
	l.held.granted = true
	return l.advance(Granted, terms, life)
}

// advance makes the lease verified once the token is spent and any required grant is given.
func (l *Lease) advance(cause Cause, terms Terms, life time.Duration) error {
	h := l.held
	if terms.Digest != h.rules {
		l.End(RulesChanged)
		return refuse("the project's rules have changed since the agent read them")
	}
	if life > 0 {
		h.life = min(h.life, life)
	}
	l.move(cause, func() {
		if h.live = h.token == "" && (h.granted || terms.Promote == verify.PromoteAgent); h.live {
			h.since = l.Now()
		}
	})
	return nil
}

// End drops the lease and any token.
func (l *Lease) End(cause Cause) {
	if l.expire(); l.held != nil {
		l.move(cause, func() { l.held = nil })
	}
}

// Status returns where the lease stands now.
func (l *Lease) Status() Status {
	l.expire()
	status := Status{Run: l.Run, Generation: l.Generation, State: l.state(), Cause: l.cause}
	if status.State == Verified {
		status.Seconds = int((l.held.life - l.age() + time.Second - 1) / time.Second)
	}
	status.AwaitingGrant = status.State == Pending && l.held.token == ""
	return status
}

// age takes the larger of the monotonic and the wall-clock age. The monotonic clock stops while a laptop
// sleeps, and the wall clock can be set back.
func (l *Lease) age() time.Duration {
	now := l.Now()
	return max(now.Sub(l.held.since), now.Round(0).Sub(l.held.since.Round(0)))
}

func (l *Lease) expire() {
	h := l.held
	if h != nil && (h.live && l.age() >= h.life || h.token != "" && l.age() >= MaxLife) {
		l.move(Expired, func() { l.held = nil })
	}
}

func (l *Lease) state() State {
	switch {
	case l.held == nil:
		return Unverified
	case l.held.live:
		return Verified
	}
	return Pending
}

func (l *Lease) move(cause Cause, change func()) {
	from := l.state()
	change()
	l.cause = cause
	l.Observe(Transition{from, l.state(), cause})
}
