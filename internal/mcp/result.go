package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/refs"
)

// codeDenied is the JSON-RPC error of every capability-denied.
const codeDenied = -32008

const maxErrorBytes = 2 << 10

// outcome is what came of a call. It can have both a value and an error.
type outcome struct {
	value       any // a pointer to a struct
	err         error
	transaction refs.TransactionID
	page        int    // zero if the tool has no pages
	rest        string // then, how to get what does not fit; "" if the operation bounds its result
}

// field is one member of a JSON object. A list of them keeps its order.
type field struct {
	name  string
	value json.RawMessage
}

// result gives the same object as text and as structured content, because
// each client shows its model only one of them. It has the shape of --json.
func (o outcome) result() (*sdk.CallToolResult, error) {
	fields, err := o.body()
	if err != nil {
		fields, o.err = nil, err
	}
	head := []field{{"ok", encode(o.err == nil)}}
	var problem struct {
		Code    fault.Code `json:"code"`
		Message string     `json:"message"`
		Hint    string     `json:"hint"`
	}
	if o.err != nil {
		failure := fault.From(o.err)
		problem.Code, problem.Message, problem.Hint = failure.Code, clip(failure.Error(), maxErrorBytes), clip(failure.Hint, maxErrorBytes)
		head = append(head, field{"error", encode(problem)})
	}
	if o.transaction != "" {
		head = append(head, field{"transaction_id", encode(o.transaction)})
	}
	whole := join(slices.Concat(head, fields))
	if problem.Code == fault.CapabilityDenied {
		// Most clients show only the message.
		message := fmt.Sprintf("%s [%s]; %s", problem.Message, problem.Code, problem.Hint)
		return nil, &jsonrpc.Error{Code: codeDenied, Message: message, Data: whole}
	}
	return &sdk.CallToolResult{
		Content: []sdk.Content{&sdk.TextContent{Text: string(whole)}}, StructuredContent: whole, IsError: o.err != nil,
	}, nil
}

// body returns the page that was asked for, with the way to the others.
func (o outcome) body() ([]field, error) {
	fields := split(encode(o.value))
	if o.page == 0 && o.rest == "" || fields == nil {
		return fields, nil
	}
	pages := paginate(fields)
	number := max(o.page, 1)
	if number > len(pages) {
		return nil, fault.New(fault.NotFound, "there is no page %d: the last is %d", number, len(pages)).Next("start again from page 1")
	}
	fields = pages[number-1].fields
	if o.page > 0 && len(pages) > 1 {
		fields = append(fields, field{"page", encode(number)}, field{"pages", encode(len(pages))})
	}
	var remarks []string
	if cut := pages[number-1].cut; len(cut) > 0 {
		remarks = append(remarks, fmt.Sprintf("an oversize entry of %s was cut; the command line's --json prints it whole", strings.Join(cut, ", ")))
	}
	if later := continued(pages[number:]); len(later) > 0 {
		how := o.rest
		if o.page > 0 {
			how = fmt.Sprintf("call again with page=%d", number+1)
		}
		remarks = append(remarks, fmt.Sprintf("there is more of %s; %s", strings.Join(later, ", "), how))
	}
	if len(remarks) > 0 {
		fields = append(fields, field{"more", encode(strings.Join(remarks, ". "))})
	}
	return fields, nil
}

func encode(value any) json.RawMessage {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	must(encoder.Encode(value))
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
}

// must is for JSON that this package made itself.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// split returns the members of an encoded object, and nil for null.
func split(encoded json.RawMessage) []field {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	_, err := decoder.Token()
	must(err)
	var fields []field
	for decoder.More() {
		name, err := decoder.Token()
		must(err)
		next := field{name: name.(string)}
		must(decoder.Decode(&next.value))
		fields = append(fields, next)
	}
	return fields
}

func join(fields []field) json.RawMessage {
	members := make([][]byte, len(fields))
	for i, f := range fields {
		members[i] = slices.Concat(encode(f.name), []byte(":"), f.value)
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}

// prefix returns at most limit bytes of text, and splits no character.
func prefix(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// clip is prefix with a mark where it cut.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return prefix(text, limit) + "[cut]"
}
