package mcp

import (
	"strings"
	"testing"

	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/decide"
)

func (r *rig) requestChanges(id, message string) {
	r.t.Helper()
	do(r, decide.RequestChanges, decide.ChangesRequest{Target: ops.Target{ID: id}, Message: message})
}

func TestAnAgentAnswersARequest(t *testing.T) {
	r := newRig(t)
	c := r.stdio()
	change := object{"message": "Count on", "task": "T-1", "files": []object{{"path": "a.txt", "content": "1\n2\n"}}}
	id := c.ok("propose", change).text("id")
	look := object{"id": id, "feedback": true, "timeout_seconds": 0}
	c.fails("timed-out", "nobody has decided", "wait", look)

	do(r, decide.Comment, decide.CommentRequest{Target: ops.Target{ID: id}, Path: "a.txt", Line: 1, EndLine: 2, Message: "Why digits?"})
	r.requestChanges(id, "")
	c.fails("timed-out", "", "wait", object{"id": id, "timeout_seconds": 0})
	got := c.ok("wait", object{"id": id, "feedback": true})
	if got["changes_requested"] != true || got.text("state") != "pending" || got.text("feedback.0.end_line") != "2" {
		t.Fatalf("wait: %v", got)
	}

	c.ok("reply", object{"id": id, "comment": got.text("feedback.0.id"), "message": "They are shorter"})
	if got := c.fails("timed-out", "", "wait", look); got.text("feedback.0.unsigned_replies.0.text") != "They are shorter" || got.at("feedback.2") != nil {
		t.Errorf("after the reply: %v", got)
	}

	r.requestChanges(id, "Words, please")
	c.ok("wait", look)
	change["supersedes"] = id
	delete(change, "task")
	c.fails("invalid-input", "the same change", "propose", change)
	change["files"] = []object{{"path": "a.txt", "content": "one\nthree\n"}}
	next := c.ok("propose", change).text("id")
	if got := c.fails("timed-out", "", "wait", look); got.text("id") != next || got["changes_requested"] != nil {
		t.Errorf("after the new version: %v", got)
	}
	c.fails("cancelled", "superseded", "propose", change)
	r.apply(next)
	if got := c.ok("wait", look); got.text("state") != "applied" {
		t.Errorf("after the apply: %v", got)
	}
}

func TestANewVersionKeepsItsPredecessor(t *testing.T) {
	r := newRig(t)
	c := r.stdio()
	below := c.ok("propose", newFile("b.txt")).text("id")
	change := newFile("c.txt")
	change["after"] = below
	id := c.ok("propose", change).text("id")
	change = newFile("d.txt")
	change["supersedes"], change["after"] = below, id
	c.fails("invalid-input", "cannot build on the old one", "propose", change)
	change["supersedes"], change["after"] = id, nil
	if got := c.ok("propose", change); got.text("after") != below || got.text("supersedes") != id {
		t.Errorf("the new version: %v", got)
	}
}

func TestFeedbackToolsRefuse(t *testing.T) {
	r := newRig(t)
	c := r.stdio()
	id := c.ok("propose", newFile("b.txt")).text("id")
	r.requestChanges(id, "Again")
	request := c.ok("status", object{"id": id}).text("feedback.0.id")
	c.fails("invalid-input", "from 0 to 600", "wait", object{"id": id, "timeout_seconds": -1})
	c.fails("invalid-input", "from 0 to 600", "wait", object{"id": id, "timeout_seconds": 601})
	c.fails("invalid-input", "empty", "reply", object{"id": id, "comment": request, "message": " "})
	c.fails("not-found", "no comment", "reply", object{"id": id, "comment": id, "message": "No"})
	c.fails("limit-exceeded", "64 KiB", "reply", object{"id": id, "comment": request, "message": strings.Repeat("x", 64<<10+1)})
	c.fails("invalid-input", "supersedes", "propose", object{"message": "Draft", "draft": true, "supersedes": id})
	r.restart("NEUTRON_PRINCIPAL=reader@example.com")
	r.stdio().denied("reply", object{"id": id, "comment": request, "message": "No"})
}

func TestWaitingDoesNotHoldUpOtherCalls(t *testing.T) {
	r := newRig(t)
	c := r.stdio()
	id := c.ok("propose", newFile("b.txt")).text("id")
	for range cap(r.server.slots) {
		r.server.slots <- struct{}{}
	}
	c.fails("timed-out", "", "wait", object{"id": id, "timeout_seconds": 0})
}
