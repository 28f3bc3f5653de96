package main

import (
	"encoding/json"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/sys/jsonobj"
	"github.com/neutron/neutron/refs"
)

// several is the result of a command that was given more than one id.
type several struct {
	Results   []json.RawMessage `json:"results"`   // what each id would have got alone
	Remaining []string          `json:"remaining"` // as typed, from the one that was refused
}

// checkIDs comes before the first step, or "apply ID check" would apply.
func (in *invocation) checkIDs(typed []string) error {
	snap, err := refs.New(in.repo).Snapshot()
	if err != nil {
		return err
	}
	seen := map[artifact.ID]bool{}
	for _, prefix := range typed {
		id, err := snap.Resolve(prefix)
		if err != nil {
			return err
		} else if seen[id] {
			return fault.New(fault.InvalidInput, "%s is given twice", id.Short()).Next("name each proposal once")
		}
		seen[id] = true
	}
	return nil
}

// inOrder runs a step for each id, and stops at the first that fails. People see
// each result at once, since the next step may ask them something.
func (in *invocation) inOrder(step func(id string) (*reply, error)) (*reply, error) {
	ids := in.flags.Args().Slice()
	if len(ids) <= 1 {
		return step(in.operand())
	}
	if err := in.checkIDs(ids); err != nil {
		return nil, err
	}
	res := &several{Results: []json.RawMessage{}, Remaining: []string{}}
	for i, id := range ids {
		answer, err := step(id)
		if answer != nil && in.json {
			res.Results = append(res.Results, jsonobj.Encode(answer.value))
		} else if answer != nil {
			answer.text()
		}
		if err != nil {
			res.Remaining = ids[i:]
			if fault.Is(err, fault.CommitFailed) { // it is applied all the same
				res.Remaining = ids[i+1:]
			}
			return &reply{res, func() {
				if len(res.Remaining) > 0 {
					in.note("Stopped with these still to do: %s", strings.Join(res.Remaining, " "))
				}
			}}, err
		}
	}
	return &reply{res, func() {}}, nil
}
