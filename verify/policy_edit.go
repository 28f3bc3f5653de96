package verify

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/signing"
)

// AddPrincipal returns the policy file with the keys added to a principal. An empty role
// keeps the current one, or is Developer for a new principal.
func AddPrincipal(text []byte, who Principal, role Role, keys []string) ([]byte, error) {
	return editPrincipal(text, who, func(entry principalEntry, _ bool) (*principalEntry, error) {
		if role != "" {
			entry.Role = role
		} else if entry.Role == "" {
			entry.Role = Developer
		}
		for _, key := range keys {
			if !slices.ContainsFunc(entry.Keys, func(old string) bool { return sameKey(old, key) }) {
				entry.Keys = append(entry.Keys, key)
			}
		}
		if len(entry.Keys) == 0 && entry.Role.Includes(Developer) {
			return nil, fault.New(fault.InvalidInput, "a %s needs a key", entry.Role).Next("add --key with their .pub file")
		}
		return &entry, nil
	})
}

// RemovePrincipal returns the policy file without a principal or, if keys are given,
// without those keys of the principal.
func RemovePrincipal(text []byte, who Principal, keys []string) ([]byte, error) {
	return editPrincipal(text, who, func(entry principalEntry, listed bool) (*principalEntry, error) {
		if !listed {
			return nil, fault.New(fault.NotFound, "the policy does not list %q", who).Next("see 'neutron policy show'")
		}
		for _, key := range keys {
			kept := slices.DeleteFunc(slices.Clone(entry.Keys), func(old string) bool { return sameKey(old, key) })
			if len(kept) == len(entry.Keys) {
				return nil, fault.New(fault.NotFound, "%q does not have that key", who).Next("see 'neutron policy show'")
			}
			entry.Keys = kept
		}
		if len(keys) == 0 {
			return nil, nil
		}
		return &entry, nil
	})
}

func sameKey(a, b string) bool {
	keyA, errA := signing.ParsePublicKey(a)
	keyB, errB := signing.ParsePublicKey(b)
	return errA == nil && errB == nil && signing.FormatPublicKey(keyA) == signing.FormatPublicKey(keyB)
}

// editPrincipal rewrites one principal's table and leaves every other line, and
// so every comment, as it is. change returns nil to remove the table.
func editPrincipal(text []byte, who Principal, change func(principalEntry, bool) (*principalEntry, error)) ([]byte, error) {
	if who == "" || safetext.Line(string(who)) != string(who) || strings.ContainsAny(string(who), " \t") {
		return nil, fault.New(fault.InvalidInput, "%q cannot name a principal", who).Next("use an email address")
	}
	want, err := decodePolicy(text)
	if err != nil {
		return nil, err
	}
	old, listed := want.Principals[string(who)]
	entry, err := change(old, listed)
	if err != nil {
		return nil, err
	}
	table := ""
	delete(want.Principals, string(who))
	if entry != nil {
		want.Principals[string(who)], table = *entry, entry.table(who)
	}
	if strings.Contains(string(text), "\r\n") {
		table = strings.ReplaceAll(table, "\n", "\r\n")
	}
	edited := []byte(spliceTable(string(text), who, table))
	if got, err := decodePolicy(edited); err != nil || fmt.Sprint(got.Principals) != fmt.Sprint(want.Principals) || !reflect.DeepEqual(got.Rules, want.Rules) {
		return nil, fault.New(fault.InvalidInput, "%s does not have each principal in a [principal.\"...\"] table of its own", PolicyPath).
			Next("edit the file, then run 'neutron propose --take %s -m MESSAGE'", PolicyPath)
	}
	if _, err := ParsePolicy(edited); err != nil {
		return nil, fault.New(fault.InvalidInput, "the policy would not be valid: %w", errors.Unwrap(err)).Next("change the other entries first")
	}
	return edited, nil
}

// table formats the entry as TOML. Go's quoting is valid TOML for printable text.
func (e principalEntry) table(who Principal) string {
	text := fmt.Sprintf("[principal.%s]\nrole = %q\nkeys = [\n", strconv.Quote(string(who)), e.Role)
	for _, key := range e.Keys {
		text += "  " + strconv.Quote(key) + ",\n"
	}
	return text + "]\n"
}

// spliceTable puts table in place of the principal's, or at the end.
func spliceTable(text string, who Principal, table string) string {
	lines := slices.Collect(strings.Lines(text))
	start := slices.IndexFunc(lines, func(line string) bool { return opensTableOf(line, who) })
	if start < 0 {
		newline := table[len(strings.TrimRight(table, "\r\n")):]
		return strings.TrimRight(text, "\r\n") + newline + newline + table
	}
	stop := start + 1
	for next := stop; next < len(lines) && !strings.HasPrefix(strings.TrimSpace(lines[next]), "["); next++ {
		// Comments after the last value belong to whatever follows.
		if line := strings.TrimSpace(lines[next]); line != "" && !strings.HasPrefix(line, "#") {
			stop = next + 1
		}
	}
	if table == "" && start > 0 && strings.TrimSpace(lines[start-1]) == "" {
		start--
	}
	return strings.Join(lines[:start], "") + table + strings.Join(lines[stop:], "")
}

func opensTableOf(line string, who Principal) bool {
	var header struct {
		Principal map[string]struct{} `toml:"principal"`
	}
	if !strings.HasPrefix(strings.TrimSpace(line), "[") || toml.Unmarshal([]byte(line), &header) != nil {
		return false
	}
	_, found := header.Principal[string(who)]
	return found
}
