package proposal_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

const here, elsewhere = artifact.CheckoutID("11" + zeros), artifact.CheckoutID("22" + zeros)

const zeros = "00000000000000000000000000000000000000000000000000000000000000"

// world is a repository in which tests store records that no command would write.
type world struct {
	*testrepo.Repo
	store *refs.Store
	made  int
}

func newWorld(t *testing.T) *world {
	r := testrepo.New(t)
	r.Write(".neutron/policy.toml", testrepo.Policy("bind = \"paths\"\n"))
	r.Commit("Start")
	return &world{Repo: r, store: r.Store()}
}

func (w *world) keeper() refs.Keeper { return refs.KeeperOf(w.store.Git()) }

func (w *world) set() proposal.Set {
	snap, err := w.store.Snapshot()
	w.Check(err)
	head, err := w.store.Git().Head()
	w.Check(err)
	policy, err := verify.PolicyAt(w.store, head.ID)
	w.Check(err)
	return proposal.NewSet(w.T.Context(), snap, policy, head)
}

// propose stores a proposal that adds a file of its own. Each is newer than the last.
func (w *world) propose(edits ...func(*artifact.Manifest)) *refs.Artifact {
	w.made++
	batch := w.store.Git().NewBatch()
	content, err := batch.Stream(artifact.Regular, 2, git.FromBytes([]byte("x\n")))
	w.Check(errors.Join(err, w.store.Git().StoreObjects(batch)))
	m := &artifact.Manifest{
		Project: testrepo.Project, Checkout: here, Proposer: "bot", Time: time.Unix(int64(1e9+w.made), 0), Bind: artifact.BindPaths,
		Message: "Add a file", Changes: artifact.Changes{{Path: artifact.Path(fmt.Sprint("file", w.made)), After: content}},
	}
	m.State = proposal.DeclaredState(m)
	for _, edit := range edits {
		edit(m)
	}
	_, err = w.keeper().Propose(m)
	w.Check(err)
	return refs.Unstored(m)
}

func after(a *refs.Artifact) func(*artifact.Manifest) {
	return func(m *artifact.Manifest) { m.Predecessor = a.ID }
}

func (w *world) note(a *refs.Artifact, key testrepo.Key, note refs.Note) refs.Note {
	note.Artifact, note.Project, note.Author, note.Time = a.ID, a.Project, key.Email(), time.Now()
	note, err := note.Sign(w.T.Context(), key)
	w.Check(errors.Join(err, w.keeper().AddNote(a, note)))
	return note
}

func (w *world) approve(a *refs.Artifact, key testrepo.Key, checkout artifact.CheckoutID) refs.Note {
	return w.note(a, key, refs.Note{Kind: refs.Approval, Policy: w.set().Policy.Digest, Checkout: checkout, Expires: time.Now().Add(time.Hour)})
}

func (w *world) reject(a *refs.Artifact, key testrepo.Key) {
	w.note(a, key, refs.Note{Kind: refs.Rejection, Message: "No"})
}

func (w *world) supersede(old, next *refs.Artifact) {
	w.note(old, testrepo.Stranger, refs.Note{Kind: refs.Supersession, Successor: next.ID})
}

// apply records a maintainer's approval and a receipt signed by key.
func (w *world) apply(a *refs.Artifact, key testrepo.Key) {
	approval := w.approve(a, testrepo.Maintainer, here)
	receipt, err := refs.Receipt{
		Artifact: a.ID, Project: a.Project, Transaction: refs.NewTransactionID(), Time: time.Now(), Checkout: here,
		Before: a.State, After: a.State, Approvals: []artifact.Digest{approval.Digest()}, Author: key.Email(),
	}.Sign(w.T.Context(), key)
	w.Check(errors.Join(err, w.keeper().Ledger("").Attest(a, receipt, []refs.Note{approval})))
}

func codeOf(err error) fault.Code {
	if err == nil {
		return ""
	}
	return fault.From(err).Code
}

// stateCases has one entry for each way in which records can decide a state.
var stateCases = map[string]struct {
	arrange   func(*world, *refs.Artifact)
	state     proposal.State
	checkOpen fault.Code
	dependent fault.Code // CheckPredecessor of a proposal that builds on it
}{
	"new":                    {func(*world, *refs.Artifact) {}, proposal.Pending, "", fault.StaleGraph},
	"approved":               {func(w *world, a *refs.Artifact) { w.approve(a, testrepo.Maintainer, here) }, proposal.Approved, "", fault.StaleGraph},
	"approved by a stranger": {func(w *world, a *refs.Artifact) { w.approve(a, testrepo.Stranger, here) }, proposal.Pending, "", fault.StaleGraph},
	"rejected":               {func(w *world, a *refs.Artifact) { w.reject(a, testrepo.Maintainer) }, proposal.Rejected, fault.Cancelled, fault.StaleGraph},
	"rejected by a stranger": {func(w *world, a *refs.Artifact) { w.reject(a, testrepo.Stranger) }, proposal.Pending, "", fault.StaleGraph},
	"superseded":             {func(w *world, a *refs.Artifact) { w.supersede(a, w.propose()) }, proposal.Superseded, fault.Cancelled, fault.StaleGraph},
	"applied":                {func(w *world, a *refs.Artifact) { w.apply(a, testrepo.Developer) }, proposal.Applied, fault.ApprovalConsumed, ""},
	"applied by a stranger":  {func(w *world, a *refs.Artifact) { w.apply(a, testrepo.Stranger) }, proposal.Damaged, fault.ApprovalConsumed, fault.ApprovalConsumed},
	"applied, then rejected": {func(w *world, a *refs.Artifact) {
		w.apply(a, testrepo.Developer)
		w.reject(a, testrepo.Maintainer)
	}, proposal.Applied, fault.ApprovalConsumed, ""},
	"applied by a stranger, then withdrawn": {func(w *world, a *refs.Artifact) {
		w.apply(a, testrepo.Stranger)
		w.note(a, testrepo.Developer, refs.Note{Kind: refs.Withdrawal})
	}, proposal.Withdrawn, fault.Cancelled, fault.StaleGraph},
	"applied by a key that was removed since": {func(w *world, a *refs.Artifact) {
		w.apply(a, testrepo.Developer)
		w.Write(".neutron/policy.toml", strings.Replace(testrepo.Policy(""), testrepo.Developer.Public(), testrepo.Stranger.Public(), 1))
		w.Commit("Replace the developer's key")
	}, proposal.Applied, fault.ApprovalConsumed, ""},
}

func TestState(t *testing.T) {
	for name, want := range stateCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			a := w.propose()
			dependent := w.propose(after(a))
			want.arrange(w, a)
			set := w.set()
			p := set.Get(a.ID)
			if got := set.Status(p, proposal.Local{Checkout: here}, time.Now()); got.State != want.state {
				t.Errorf("the status is %+v, want %s", got, want.state)
			}
			if err := set.CheckOpen(p); codeOf(err) != want.checkOpen {
				t.Errorf("CheckOpen: %v, want %q", err, want.checkOpen)
			}
			if err := set.CheckPredecessor(dependent); codeOf(err) != want.dependent {
				t.Errorf("CheckPredecessor: %v, want %q", err, want.dependent)
			}
		})
	}
}

func TestStatusInACheckout(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.propose()
	w.approve(a, testrepo.Maintainer, elsewhere)
	set, now := w.set(), time.Now()
	for name, c := range map[string]struct {
		local proposal.Local
		at    time.Time
		state proposal.State
		here  bool
	}{
		"where it is approved":  {proposal.Local{Checkout: elsewhere}, now, proposal.Approved, true},
		"in another":            {proposal.Local{Checkout: here}, now, proposal.Approved, false},
		"after the expiry":      {proposal.Local{Checkout: here}, now.Add(2 * time.Hour), proposal.Pending, true},
		"during its apply":      {proposal.Local{Checkout: here, Journaled: a.ID, Running: true}, now, proposal.Applying, true},
		"after a killed apply":  {proposal.Local{Checkout: here, Journaled: a.ID}, now, proposal.NeedsRecovery, true},
		"with no claim to lose": {proposal.Local{Checkout: elsewhere, JournalDamaged: true}, now, proposal.Approved, true},
	} {
		if got := set.Status(set.Get(a.ID), c.local, c.at); got.State != c.state || got.Here != c.here {
			t.Errorf("%s: got %+v, want %s, here: %v", name, got, c.state, c.here)
		}
	}
}

func TestAnotherProjectsProposalIsNotOpen(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.propose(func(m *artifact.Manifest) { m.Project = artifact.ProjectID(zeros[:32]) })
	if _, err := w.set().FindOpen(string(a.ID)); !fault.Is(err, fault.ApprovalScopeMismatch) {
		t.Errorf("got %v", err)
	}
}

func TestVersions(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first := w.propose()
	second := w.propose(func(m *artifact.Manifest) { m.Supersedes = first.ID })
	third := w.propose(func(m *artifact.Manifest) { m.Supersedes = second.ID })
	w.supersede(first, second)
	w.supersede(second, third)
	set := w.set()
	if got := set.Latest(first.ID).ID; got != third.ID {
		t.Errorf("the latest is %s", got.Short())
	}
	if got := set.EarlierVersions(third); !slices.Equal(got, []artifact.ID{second.ID, first.ID}) {
		t.Errorf("the earlier versions are %q", got)
	}
	w.supersede(third, first) // the notes are unsigned, so anyone can close the circle
	if set = w.set(); !set.Latest(first.ID).Closed() || !slices.Equal(proposal.LaterVersions(set.Snapshot, first.ID), []artifact.ID{second.ID, third.ID}) {
		t.Error("a cycle of versions does not end at its last link")
	}
}

func TestResolveBase(t *testing.T) {
	type stack struct{ bottom, middle, next *refs.Artifact }
	for name, c := range map[string]struct {
		arrange   func(*world, stack) (top *refs.Artifact)
		waiting   int
		skipped   int
		abandoned bool
	}{
		"all open":          {func(_ *world, s stack) *refs.Artifact { return s.middle }, 2, 0, false},
		"bottom applied":    {func(w *world, s stack) *refs.Artifact { w.apply(s.bottom, testrepo.Developer); return s.middle }, 1, 0, false},
		"middle applied":    {func(w *world, s stack) *refs.Artifact { w.apply(s.middle, testrepo.Developer); return s.middle }, 0, 0, false},
		"middle superseded": {func(w *world, s stack) *refs.Artifact { w.supersede(s.middle, s.next); return s.next }, 2, 0, false},
		"middle rejected":   {func(w *world, s stack) *refs.Artifact { w.reject(s.middle, testrepo.Maintainer); return s.bottom }, 1, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			bottom := w.propose()
			middle := w.propose(after(bottom))
			a := w.propose(after(middle))
			top := c.arrange(w, stack{bottom, middle, w.propose(after(bottom))})
			set := w.set()
			base, skipped, err := set.ResolveBase(a)
			if err != nil || base.Top != top.ID || len(base.Waiting) != c.waiting || len(skipped) != c.skipped {
				t.Errorf("got %s with %d waiting and %d skipped, %v", base.Top.Short(), len(base.Waiting), len(skipped), err)
			}
			if err := set.CheckNotAbandoned(set.Of(a)); (err != nil) != c.abandoned {
				t.Errorf("CheckNotAbandoned: %v", err)
			}
		})
	}
}

func TestInOrderPutsPredecessorsFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	middle, newest := w.propose(), w.propose()
	oldest := w.propose(after(newest), func(m *artifact.Manifest) { m.Time = time.Unix(1, 0) })
	var got []artifact.ID
	for _, p := range w.set().InOrder([]artifact.ID{middle.ID, oldest.ID, newest.ID}) {
		got = append(got, p.ID)
	}
	if want := []artifact.ID{newest.ID, oldest.ID, middle.ID}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// One proposal is checked as apply checks it, and many from one scan. Both must agree.
func TestStaleness(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	fresh, edited := w.propose(), w.propose()
	w.Write(string(edited.Changes[0].Path), "in the way\n")
	want := map[*refs.Artifact]string{
		fresh:                    "",
		w.propose(after(fresh)):  "",
		edited:                   "has changed since",
		w.propose(after(edited)): "has changed since " + edited.ID.Short(),
		w.propose(func(m *artifact.Manifest) { m.Bind = artifact.BindTree }):             "bind",
		w.propose(func(m *artifact.Manifest) { m.Predecessor = artifact.ID(elsewhere) }): "does not have",
	}
	set := w.set()
	together := set.StaleReasons(t.Context(), slices.Collect(maps.Keys(want)))
	for a, words := range want {
		if alone := set.StaleReason(t.Context(), a); alone != together[a.ID] || !strings.Contains(alone, words) || (alone == "") != (words == "") {
			t.Errorf("%s: %q alone and %q among others, want %q", a.Changes[0].Path, alone, together[a.ID], words)
		}
	}
}
