package main

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/ops/query"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/ui/render"
)

func patchSwitch() cli.Flag {
	return switchFlag("patch", "print a patch that 'git apply' takes instead")
}

// exportedPatch is the JSON form of "show --patch".
type exportedPatch struct {
	*query.Exported
	Encoding string `json:"encoding"` // "utf-8", or "base64" for bytes that JSON cannot hold
	Patch    string `json:"patch"`
}

// showPatch is "show --patch". A file or a pipe gets the exact bytes, and a terminal gets them escaped.
func showPatch(in *invocation) (*reply, error) {
	for _, other := range []string{"stat", "text", "attestation"} {
		if in.flags.Bool(other) {
			return nil, fault.New(fault.InvalidInput, "--patch does not go with --%s", other).Next("give one of them")
		}
	}
	req := query.PatchRequest{Target: ops.Target{ID: in.operand()}, To: os.Stdout}
	if !in.json && !isTerminal(os.Stdout) {
		_, err := do(in, query.Patch, req)
		return nil, ignoreClosedPipe(err)
	}
	var patch bytes.Buffer
	req.To = &patch
	exported, err := do(in, query.Patch, req)
	switch {
	case err != nil:
		return nil, err
	case in.json && utf8.Valid(patch.Bytes()):
		return &reply{value: &exportedPatch{exported, "utf-8", patch.String()}}, nil
	case in.json:
		return &reply{value: &exportedPatch{exported, "base64", base64.StdEncoding.EncodeToString(patch.Bytes())}}, nil
	}
	raw := patch.String()
	err = in.page(os.Stdout, func(w io.Writer, painter render.Painter) error {
		for line := range strings.Lines(raw) {
			if _, err := io.WriteString(w, painter.Paint(render.Plain, strings.TrimSuffix(line, "\n"))+"\n"); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && safetext.Text(raw) != raw {
		in.hint("some bytes are shown as escapes; a file or a pipe gets the exact ones: 'neutron show %s --patch | git apply'", exported.ID.Short())
	}
	return nil, ignoreClosedPipe(err)
}

// ignoreClosedPipe drops the error of a reader that has seen enough.
func ignoreClosedPipe(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}
