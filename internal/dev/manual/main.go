// Manual turns the command reference into man pages for a release: one for
// neutron, and one for each command together with its subcommands.
//
//	go run ./internal/dev/manual docs/commands.md DIR 2026-01-02T03:04:05Z
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 3 {
		return errors.New("usage: manual REFERENCE DIR TIME")
	}
	text, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	date, err := time.Parse(time.RFC3339, args[2])
	if err != nil {
		return err
	}
	ref, err := parseReference(string(text))
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return write(args[1], ref.pages(date))
}

// write replaces the pages in dir, so that none outlives its command.
func write(dir string, pages map[string]string) error {
	old, err := filepath.Glob(filepath.Join(dir, "neutron*.1.gz"))
	for _, name := range old {
		err = errors.Join(err, os.Remove(name))
	}
	if err := errors.Join(err, os.MkdirAll(dir, 0o777)); err != nil {
		return err
	}
	for name, text := range pages {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write([]byte(text))
		if err := errors.Join(err, w.Close(), os.WriteFile(filepath.Join(dir, name+".1.gz"), packed.Bytes(), 0o666)); err != nil {
			return err
		}
	}
	return nil
}
