package main

import (
	"encoding/json"
	"strings"

	"github.com/neutron/neutron/internal/fault"
)

// several is the result of a command that was given more than one id.
type several struct {
	Results   []json.RawMessage `json:"results"`   // what each id would have got alone
	Remaining []string          `json:"remaining"` // as typed, from the one that was refused
}

// inOrder runs a step for each id, and stops at the first that fails. People see
// each result at once, since the next step may ask them something.
func (in *invocation) inOrder(step func(id string) (*reply, error)) (*reply, error) {
	ids := in.flags.Args().Slice()
	if len(ids) <= 1 {
		return step(in.operand())
	}
	res := &several{Results: []json.RawMessage{}, Remaining: []string{}}
	for i, id := range ids {
		answer, err := step(id)
		if answer != nil && in.json {
			res.Results = append(res.Results, json.RawMessage(encodeJSON(answer.value)))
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
		in.partly = true
	}
	return &reply{res, func() {}}, nil
}
