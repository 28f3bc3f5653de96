package facts

import (
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/record"
)

const commandKind = "command"

// SetCommand records the command of the run that made a proposal. An empty one records nothing.
func (d Dir) SetCommand(id artifact.ID, command []string) error {
	if len(command) == 0 {
		return nil
	}
	w := record.NewWriter(commandKind)
	putCommand(w, command)
	return d.write(id, commandKind, w.Sealed())
}

// Command returns the command of the run that made a proposal, or nil if this clone knows of none.
func (d Dir) Command(id artifact.ID) []string {
	data, _ := d.read(id, commandKind)
	r := record.NewReader(data, commandKind)
	command := readCommand(r)
	if r.CloseSealed() != nil {
		return nil
	}
	return command
}

// putCommand marks each argument, so that an empty one is not left out.
func putCommand(w *record.Writer, command []string) {
	for _, argument := range command {
		record.Put(w, "argument", "="+argument)
	}
}

func readCommand(r *record.Reader) []string {
	return record.All(r, "argument", func(text string) (string, error) { return text[1:], nil })
}
