package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/admin"
	"github.com/neutron/neutron/internal/ops/decide"
	"github.com/neutron/neutron/internal/ops/land"
	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// rig is a project with a server, and the admin at its command line.
type rig struct {
	*testrepo.Repo
	t      *testing.T
	server *Server

	mu       sync.Mutex
	warnings []string
}

const readerEntry = "\n[principal.\"reader@example.com\"]\nrole = \"reader\"\n"

// newRig commits the given names and contents beside a.txt.
func newRig(t *testing.T, files ...string) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{Repo: testrepo.New(t), t: t}
	r.Write(".neutron/policy.toml", testrepo.Policy(readerEntry))
	r.Write("a.txt", "one\ntwo\n")
	for i := 0; i < len(files); i += 2 {
		r.Write(files[i], files[i+1])
	}
	r.Commit("Start")
	r.restart()
	return r
}

// restart makes a new server, with further variables in its environment.
func (r *rig) restart(env ...string) {
	r.Env = append(r.Env, env...)
	r.server = New(ops.Caller{Warn: r.warn}.In(r.Store().Git()), "test")
}

func (r *rig) warn(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warnings = append(r.warnings, text)
}

// do runs an operation as the command line would.
func do[Req, Res any](r *rig, op ops.Operation[Req, Res], req Req) Res {
	r.t.Helper()
	res, err := op.Call(r.t.Context(), ops.Caller{Client: "cli", Warn: r.warn, Hooks: io.Discard}.In(r.Store().Git()), req)
	r.Check(err)
	return res
}

func (r *rig) apply(id string) {
	r.t.Helper()
	do(r, decide.Approve, decide.ApproveRequest{Target: ops.Target{ID: id}, Confirm: func(decide.Review) error { return nil }})
	do(r, land.Apply, land.ApplyRequest{Target: ops.Target{ID: id}})
}

func (r *rig) token(name verify.Principal) string {
	r.t.Helper()
	return string(do(r, admin.MintToken, admin.TokenRequest{Subject: name}).Token)
}

func (r *rig) events() []refs.Event {
	r.t.Helper()
	return do(r, query.Log, query.LogRequest{}).Events
}

// background runs a server until the test ends.
func (r *rig) background(serve func(context.Context) error) {
	done := make(chan error, 1)
	go func() { done <- serve(r.t.Context()) }()
	r.t.Cleanup(func() { r.Check(<-done) })
}

func (r *rig) stdio() client {
	r.t.Helper()
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	r.background(func(ctx context.Context) error {
		defer func() { _ = errors.Join(serverIn.Close(), serverOut.Close()) }()
		return r.server.ServeStdio(ctx, serverIn, serverOut)
	})
	return r.connect(&sdk.IOTransport{Reader: clientIn, Writer: clientOut})
}

func (r *rig) listen(dev bool) (url string) {
	r.t.Helper()
	listener, err := r.server.Listen("0", dev)
	r.Check(err)
	r.background(func(ctx context.Context) error { return r.server.Serve(ctx, listener) })
	return listener.URL()
}

// headers are added to every request.
type headers map[string]string

func (h headers) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	for name, value := range h {
		req.Header.Set(name, value)
	}
	req.Host = req.Header.Get("Host")
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
}

func bearing(token string) headers { return headers{"Authorization": "Bearer " + token} }

func (r *rig) http(url string, h headers) client {
	r.t.Helper()
	return r.connect(&sdk.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: h}})
}

type client struct {
	*sdk.ClientSession
	t *testing.T
}

func (r *rig) connect(transport sdk.Transport) client {
	r.t.Helper()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(r.t.Context(), transport, nil)
	r.Check(err)
	r.t.Cleanup(func() { _ = session.Close() })
	return client{session, r.t}
}

// answer is a tool's result.
type answer object

// at follows a path such as "events.0.principal".
func (a answer) at(path string) any {
	var value any = object(a)
	for step := range strings.SplitSeq(path, ".") {
		var i int
		if list, ok := value.([]any); ok {
			if _, err := fmt.Sscan(step, &i); err != nil || i >= len(list) {
				return nil
			}
			value = list[i]
		} else {
			fields, _ := value.(object)
			value = fields[step]
		}
	}
	return value
}

func (a answer) text(path string) string { return fmt.Sprint(a.at(path)) }

// use calls a tool, whose two forms of result must agree.
func (c client) use(name string, args object) answer {
	c.t.Helper()
	res, err := c.CallTool(c.t.Context(), &sdk.CallToolParams{Name: name, Arguments: args})
	if err != nil {
		c.t.Fatalf("%s: %v", name, err)
	}
	var fromText object
	text := res.Content[0].(*sdk.TextContent).Text
	if err := json.Unmarshal([]byte(text), &fromText); err != nil || !reflect.DeepEqual(fromText, res.StructuredContent) || fromText["ok"] == res.IsError {
		c.t.Fatalf("%s: the text %s is not the structured content %v, or isError is wrong", name, text, res.StructuredContent)
	}
	return fromText
}

func (c client) ok(name string, args object) answer {
	c.t.Helper()
	got := c.use(name, args)
	if got["ok"] != true {
		c.t.Fatalf("%s: %v", name, got)
	}
	return got
}

// fails expects a tool error with a code, a hint, and some words in its message.
func (c client) fails(code, words, name string, args object) answer {
	c.t.Helper()
	got := c.use(name, args)
	if got.text("error.code") != code || !strings.Contains(got.text("error.message"), words) || got.text("error.hint") == "" {
		c.t.Errorf("%s %v: got %v, want %s with %q and a hint", name, args, got, code, words)
	}
	return got
}

// denied expects the JSON-RPC error of a denial, and returns its data.
func (c client) denied(name string, args object) answer {
	c.t.Helper()
	_, err := c.CallTool(c.t.Context(), &sdk.CallToolParams{Name: name, Arguments: args})
	wire, ok := errors.AsType[*jsonrpc.Error](err)
	var data answer
	if !ok || wire.Code != -32008 || json.Unmarshal(wire.Data, &data) != nil || !strings.Contains(wire.Message, data.text("error.hint")) {
		c.t.Fatalf("%s %v: got %v, want -32008 with the hint in its message", name, args, err)
	}
	return data
}

func newFile(path string) object {
	return object{"message": "Add " + path, "files": []object{{"path": path, "content": "new\n"}}}
}
