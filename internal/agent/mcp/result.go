package mcp

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/sys/jsonobj"
)

// codeDenied is the JSON-RPC error of every capability-denied.
const codeDenied = -32008

const maxErrorBytes = 2 << 10

// outcome is the result of a call. It can have both a value and an error.
type outcome struct {
	value any // a pointer to a struct
	err   error
	trace ops.Trace
	page  int    // zero if the tool has no pages
	rest  string // then, how to get what does not fit; "" if the operation bounds its result
}

// result gives the same object as text and as structured content, because
// each client shows its model only one of them. It has the shape of --json.
func (o outcome) result() (*sdk.CallToolResult, error) {
	fields, err := o.body()
	if err != nil {
		fields, o.err = nil, err
	}
	head := []jsonobj.Member{jsonobj.Field("ok", o.err == nil)}
	var problem fault.Report
	if o.err != nil {
		problem = fault.ReportOf(o.err)
		problem.Message, problem.Hint = clip(problem.Message, maxErrorBytes), clip(problem.Hint, maxErrorBytes)
		head = append(head, jsonobj.Field("error", problem))
	}
	if o.trace.Audited != "" {
		head = append(head, jsonobj.Field("transaction_id", o.trace.Audited))
	}
	whole := jsonobj.Join(slices.Concat(head, fields)...)
	if problem.Code == fault.CapabilityDenied {
		// Most clients show only the message.
		message := fmt.Sprintf("%s [%s]; %s", problem.Message, problem.Code, problem.Hint)
		return nil, &jsonrpc.Error{Code: codeDenied, Message: message, Data: whole}
	}
	return &sdk.CallToolResult{
		Content: []sdk.Content{&sdk.TextContent{Text: string(whole)}}, StructuredContent: whole, IsError: o.err != nil,
	}, nil
}

// body returns the page that was asked for, and says how to get the others.
func (o outcome) body() ([]jsonobj.Member, error) {
	var fields []jsonobj.Member
	if encoded := jsonobj.Encode(o.value); string(encoded) != "null" {
		var err error
		fields, err = jsonobj.Split(encoded)
		must(err)
	}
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
		fields = append(fields, jsonobj.Field("page", number), jsonobj.Field("pages", len(pages)))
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
		fields = append(fields, jsonobj.Field("more", strings.Join(remarks, ". ")))
	}
	return fields, nil
}

// must is for JSON that this package made itself.
func must(err error) {
	if err != nil {
		panic(err)
	}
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
